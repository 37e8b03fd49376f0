package rootfs

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// shiftOwner makes count ids from stored on appear in tree as those from shown on. No file changes.
func shiftOwner(tree *os.File, stored, shown Owner, count int) error {
	// The kernel takes the mapping from a user namespace, and only a process can
	// make one. It need not run: until it is reaped, it holds the namespace.
	pid, errno := forkIntoUserNamespace()
	if errno != 0 {
		return os.NewSyscallError("clone", errno)
	}
	defer func() { go reap(pid) }()
	process := fmt.Sprintf("/proc/%d/", pid)
	if err := errors.Join(
		os.WriteFile(process+"uid_map", fmt.Appendln(nil, stored.UID, shown.UID, count), 0),
		os.WriteFile(process+"gid_map", fmt.Appendln(nil, stored.GID, shown.GID, count), 0),
	); err != nil {
		return err
	}
	namespace, err := os.Open(process + "ns/user")
	if err != nil {
		return err
	}
	defer namespace.Close()
	return unix.MountSetattr(int(tree.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE,
		&unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(namespace.Fd())})
}

// forkIntoUserNamespace starts a child that exits at once. The child has no Go
// runtime, so it must not grow its stack. It sends no signal when it exits, so
// that neither an ignored SIGCHLD nor a wait for any child reaps it early.
//
//go:nosplit
//go:norace
func forkIntoUserNamespace() (int, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_FILES, 0, 0, 0, 0, 0)
	if errno == 0 && pid == 0 {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
	return int(pid), errno
}

func reap(pid int) {
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(pid, nil, unix.WALL, nil)
	}
}
