package rootfs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// shift makes count ids from stored on appear as those from shown on.
type shift struct {
	stored, shown Owner
	count         int
}

// idMap leaves out a shift whose first id an earlier one has taken, since the kernel maps one to one.
func idMap(shifts []shift, id func(Owner) int) (lines []byte) {
	for i, next := range shifts {
		clashes := func(other shift) bool {
			return id(other.stored) == id(next.stored) || id(other.shown) == id(next.shown)
		}
		if !slices.ContainsFunc(shifts[:i], clashes) {
			lines = fmt.Appendln(lines, id(next.stored), id(next.shown), next.count)
		}
	}
	return lines
}

// shiftOwners changes the owners that tree shows. No file changes.
func shiftOwners(tree *os.File, shifts ...shift) error {
	// The kernel takes the mapping from a user namespace, and only a process can
	// make one. It need not run: until it is reaped, it holds the namespace.
	pid, errno := forkIntoUserNamespace()
	if errno != 0 {
		return os.NewSyscallError("clone", errno)
	}
	defer func() { go reap(pid) }()
	process := fmt.Sprintf("/proc/%d/", pid)
	if err := errors.Join(
		os.WriteFile(process+"uid_map", idMap(shifts, func(o Owner) int { return o.UID }), 0),
		os.WriteFile(process+"gid_map", idMap(shifts, func(o Owner) int { return o.GID }), 0),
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
