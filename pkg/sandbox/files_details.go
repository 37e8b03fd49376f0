package sandbox

import (
	"context"
	"path"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/storage/accounts"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
)

// FileDetails is a FileInfo with all else that is known of a file. The sandbox chooses its texts.
type FileDetails struct {
	FileInfo
	Path         string // absolute, by way of the name that was asked for
	UID, GID     int    // as the sandbox sees them
	Owner, Group string // their names, or else their numbers
	// Xattrs are the extended attributes whose names start with "user.", up to 64 KiB of values.
	Xattrs map[string]string
	// Resolved is what a symlink leads to in the end, or nil if that does not exist.
	Resolved *ResolvedLink
}

// ResolvedLink describes the end of a chain of links.
type ResolvedLink struct {
	FileInfo
	Path string // absolute, and free of links
}

// Describe is Stat with the details.
func (s *Sandbox) Describe(ctx context.Context, name string) (details FileDetails, err error) {
	err = s.onFiles(ctx, name, reading, func(root confined.Root, path string) error {
		found, err := root.Describe(path)
		if err == nil {
			details = newDescriber(root).describe(sandboxPath(name), found)
		}
		return err
	})
	return details, err
}

// Walk describes what is beneath a folder, depth first and in order of name, until visit returns an error.
// A depth of 1 gives the folder's own entries. Beneath the top it follows no link, and stays out of /proc and /sys.
func (s *Sandbox) Walk(ctx context.Context, name string, depth int, visit func(FileDetails) error) error {
	if depth < 1 {
		return errorOf(ErrInvalid, "the depth is %d; use 1 or more", depth)
	}
	return s.onFiles(ctx, name, reading, func(root confined.Root, top string) error {
		d := newDescriber(root)
		return root.Walk(ctx, top, depth, maxReadDir, func(child string, found confined.Details) error {
			return visit(d.describe(path.Join(sandboxPath(name), child), found))
		})
	})
}

// describer names owners by the accounts that a sandbox had when it was made.
type describer struct {
	root          confined.Root
	users, groups accounts.Names
}

func newDescriber(root confined.Root) describer {
	users, groups := accounts.ReadNames(root)
	return describer{root: root, users: users, groups: groups}
}

func (d describer) describe(name string, found confined.Details) FileDetails {
	stat := found.Sys().(*syscall.Stat_t)
	details := FileDetails{FileInfo: fileInfo(found.Entry), Path: name, Xattrs: found.Xattrs}
	details.UID, details.GID = d.root.SandboxIDs(int(stat.Uid), int(stat.Gid))
	details.Owner = d.users.Of(details.UID)
	details.Group = d.groups.Of(details.GID)
	if found.Resolved != nil {
		details.Resolved = &ResolvedLink{fileInfo(confined.Entry{FileInfo: found.Resolved}), found.ResolvedPath}
		details.Resolved.Name = path.Base(found.ResolvedPath)
	}
	return details
}
