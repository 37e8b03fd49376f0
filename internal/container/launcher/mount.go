package launcher

import (
	"os"

	"golang.org/x/sys/unix"
)

// inert are the flags of a mount that holds only data.
const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// bind shows source at target too. The new mount is read-only if that of source is.
func bind(source, target string) error {
	return os.NewSyscallError("bind "+source, unix.Mount(source, target, "", unix.MS_BIND, ""))
}

// makeReadOnly leaves the mounts beneath dir as they are.
func makeReadOnly(dir string) error {
	return unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}
