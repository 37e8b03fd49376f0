package api

import (
	"context"
	"io"
	"io/fs"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Files makes file calls on one sandbox. Package sandbox explains them. A failure of the call itself is a FileError.
type Files struct {
	service *Service
	who     Principal
	target  Target
	maker   string
}

// Files checks nothing yet. The maker, written as in sandbox.Command.User, owns what the calls make.
func (s *Service) Files(who Principal, target Target, maker string) Files {
	return Files{service: s, who: who, target: target, maker: maker}
}

// LookUpUser returns who a command with this sandbox.Command.User runs as.
func (s *Service) LookUpUser(
	ctx context.Context, who Principal, target Target, user string,
) (account sandbox.Account, err error) {
	err = s.on(ctx, who, target, func(sb *sandbox.Sandbox) (err error) {
		account, err = sb.LookUpUser(ctx, user)
		return err
	})
	return account, err
}

func (f Files) on(ctx context.Context, path string, do func(*sandbox.Sandbox) error) error {
	return f.service.onFile(ctx, f.who, f.target, path, func(sb *sandbox.Sandbox) error {
		return do(sb.AsUser(f.maker))
	})
}

// Describe follows no link at the end of the path.
func (f Files) Describe(ctx context.Context, path string) (details sandbox.FileDetails, err error) {
	err = f.on(ctx, path, func(sb *sandbox.Sandbox) (err error) {
		details, err = sb.Describe(ctx, path)
		return err
	})
	return details, err
}

// Walk describes a tree to a depth.
func (f Files) Walk(ctx context.Context, path string, depth int, visit func(sandbox.FileDetails) error) error {
	return f.on(ctx, path, func(sb *sandbox.Sandbox) error { return sb.Walk(ctx, path, depth, visit) })
}

// Watch reports the changes in a folder until it fails or ctx ends.
func (f Files) Watch(
	ctx context.Context, path string, options sandbox.WatchOptions, changed func(sandbox.FileChange) error,
) error {
	return f.on(ctx, path, func(sb *sandbox.Sandbox) error { return sb.Watch(ctx, path, options, changed) })
}

// Write streams into a file.
func (f Files) Write(ctx context.Context, path string, content io.Reader) error {
	return f.on(ctx, path, func(sb *sandbox.Sandbox) error {
		return f.whileThereIsRoom(ctx, sb, func(ctx context.Context) error {
			return sb.WriteFileFrom(ctx, path, content)
		})
	})
}

// Mkdir makes a folder and those above it, unless it exists.
func (f Files) Mkdir(ctx context.Context, path string) error {
	return f.on(ctx, path, func(sb *sandbox.Sandbox) error {
		return f.whileThereIsRoom(ctx, sb, func(ctx context.Context) error { return sb.Mkdir(ctx, path) })
	})
}

// Rename moves a file or a tree.
func (f Files) Rename(ctx context.Context, path, newPath string) error {
	return f.on(ctx, path, func(sb *sandbox.Sandbox) error {
		return f.whileThereIsRoom(ctx, sb, func(ctx context.Context) error { return sb.Rename(ctx, path, newPath) })
	})
}

// Remove removes a file, a link or an empty folder. With recursive it removes a tree too, and nothing need be there.
func (f Files) Remove(ctx context.Context, path string, recursive bool) error {
	return f.on(ctx, path, func(sb *sandbox.Sandbox) error {
		if recursive {
			return sb.RemoveAll(ctx, path)
		}
		return sb.RemoveFile(ctx, path)
	})
}

// Chown takes a user as sandbox.Command.User does.
func (f Files) Chown(ctx context.Context, path, user string) error {
	return f.on(ctx, path, func(sb *sandbox.Sandbox) error { return sb.Chown(ctx, path, user) })
}

// Chmod sets permission bits.
func (f Files) Chmod(ctx context.Context, path string, mode fs.FileMode) error {
	return f.on(ctx, path, func(sb *sandbox.Sandbox) error { return sb.Chmod(ctx, path, mode) })
}

// SetXattrs replaces the extended attributes whose names start with prefix.
func (f Files) SetXattrs(ctx context.Context, path, prefix string, values map[string]string) error {
	return f.on(ctx, path, func(sb *sandbox.Sandbox) error { return sb.SetXattrs(ctx, path, prefix, values) })
}
