package sandbox

import (
	"context"
	"io/fs"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
)

// Rename moves a file, a link or a tree, and makes the folders above its new name. It replaces a file or an empty
// folder there. Between mounts it copies, which keeps owners and otherwise what CopyIn keeps, and then removes.
func (s *Sandbox) Rename(ctx context.Context, name, newName string) error {
	if err := checkPath(newName); err != nil {
		return err
	}
	return s.onFiles(ctx, name, writing, func(root confined.Root, path string) error {
		return root.Rename(ctx, path, sandboxPath(newName))
	})
}

// Chown gives what a name leads to to a user and its group, written as in Command.User.
func (s *Sandbox) Chown(ctx context.Context, name, user string) error {
	return s.ChownEach(ctx, []string{name}, user)
}

// ChownEach is Chown for several names, at little more than the cost of one. It stops at the first that fails.
func (s *Sandbox) ChownEach(ctx context.Context, names []string, user string) error {
	var paths []string
	for _, name := range names {
		if err := checkPath(name); err != nil {
			return err
		}
		paths = append(paths, sandboxPath(name))
	}
	if user == "" {
		return errorOf(ErrInvalid, "no owner was given; name one as USER or USER:GROUP")
	}
	return s.onFiles(ctx, "/", writing, func(root confined.Root, _ string) error {
		owner, err := s.owner(root, user)
		if err != nil {
			return err
		}
		return root.ChownEach(paths, owner)
	})
}

// Chmod sets the permission bits of what a name leads to.
func (s *Sandbox) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	if mode != mode.Perm() {
		return errorOf(ErrInvalid, "mode %#o is more than permission bits; run chmod in the sandbox for that", mode)
	}
	return s.onFiles(ctx, name, writing, func(root confined.Root, path string) error { return root.Chmod(path, mode) })
}

// SetXattrs replaces the extended attributes whose names start with prefix, which itself starts with "user.".
// The keys of values are the rest of the names.
func (s *Sandbox) SetXattrs(ctx context.Context, name, prefix string, values map[string]string) error {
	if !strings.HasPrefix(prefix, confined.UserXattrs) {
		return errorOf(ErrInvalid, "cannot set the attributes %.80q; use names that start with %q",
			prefix, confined.UserXattrs)
	}
	return s.onFiles(ctx, name, writing, func(root confined.Root, path string) error {
		return root.SetXattrs(path, prefix, values)
	})
}
