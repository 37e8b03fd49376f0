package rootfs

import (
	"io/fs"
	"path/filepath"
)

// checkNoSetID refuses to make a privileged program writable. The kernel takes
// a file's privileges away on a write, but not on one through a memory mapping.
func checkNoSetID(mount Mount) error {
	if mount.ReadOnly {
		return nil
	}
	return filepath.WalkDir(mount.Source, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil // what is missing or closed to the caller is so to the sandbox too
		}
		info, err := entry.Info()
		if err != nil {
			return nil
		}
		privileged := info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0
		if !privileged && info.Mode()&0o111 != 0 {
			privileged = hasFileCapability(path)
		}
		if privileged {
			return errorOf(ErrInvalid, "%s is set-id or has file capabilities, so a sandbox may not write to %s; "+
				"mount that with :ro, or take the privilege away", path, mount.Source)
		}
		return nil
	})
}
