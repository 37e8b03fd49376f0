package rootfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// These are the folders of the host's layer that are laid over /usr.
const (
	// ownedUsrLayer is for a /usr that the sandbox owns.
	ownedUsrLayer = "owned-usr"
	// sharedUsrLayer is for one that keeps the host's owners.
	sharedUsrLayer = "usr"
)

// programDirs hold the programs that may need a copy.
const programDirs = "/usr/bin /usr/sbin"

// copyPrivilegedPrograms copies the programs that would not work as they are in the host's /usr.
//
// The kernel refuses to start one whose file capability a sandbox lacks, though ping, for one, does well without
// it. And a set-user-id bit has force only if the file's owner is one of the sandbox's users.
func copyPrivilegedPrograms(owned, shared *tree) {
	for dir := range strings.FieldsSeq(programDirs) {
		if !isRealPath(dir) {
			continue
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type().IsRegular() {
				copyIfPrivileged(filepath.Join(dir, entry.Name()), owned, shared)
			}
		}
	}
}

func copyIfPrivileged(path string, owned, shared *tree) {
	info, err := os.Lstat(path)
	becomesRoot := err == nil && info.Mode()&fs.ModeSetuid != 0 && ownerOf(info).UID == 0
	if !becomesRoot && !hasFileCapability(path) {
		return
	}
	content, mode, ok := readPublic(path)
	if !ok {
		return
	}
	name := strings.TrimPrefix(path, "/usr/")
	if becomesRoot {
		shared.fileWithMode(name, content, mode.Perm()|fs.ModeSetuid)
		return
	}
	owned.fileWithMode(name, content, mode.Perm())
	shared.fileWithMode(name, content, mode.Perm())
}

func hasFileCapability(path string) bool {
	_, err := unix.Lgetxattr(path, "security.capability", nil)
	return err == nil
}
