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
type shift struct{ stored, shown, count int }

// idMap is what a mount does to owners. No two of its shifts may overlap, on either side.
type idMap struct{ users, groups []shift }

// hostAsSandbox gives each of the host's ids to the sandbox's of the same number.
func hostAsSandbox(root Owner) idMap {
	return idMap{users: []shift{{0, root.UID, idCount}}, groups: []shift{{0, root.GID, idCount}}}
}

// ownerAsUser shows the owner of a mount as one user of the sandbox, and lets the other users write as themselves.
func ownerAsUser(owner, user, root Owner) idMap {
	return idMap{users: standIn(owner.UID, user.UID, root.UID), groups: standIn(owner.GID, user.GID, root.GID)}
}

// standIn shows one id in the place of one of the sandbox's, which start at first. The rest of those show as they are.
func standIn(stored, shown, first int) []shift {
	end := first + idCount
	if first <= stored && stored < end { // a sandbox gave the mount to that user
		return []shift{{first, first, idCount}}
	}
	shifts := []shift{{stored, shown, 1}, {first, first, shown - first}, {shown + 1, shown + 1, end - shown - 1}}
	return slices.DeleteFunc(shifts, func(s shift) bool { return s.count == 0 })
}

func mapLines(shifts []shift) (lines []byte) {
	for _, s := range shifts {
		lines = fmt.Appendln(lines, s.stored, s.shown, s.count)
	}
	return lines
}

// shiftOwners changes the owners that tree shows. No file changes.
func shiftOwners(tree *os.File, ids idMap) error {
	// The kernel takes the mapping from a user namespace, and only a process can
	// make one. It need not run: until it is reaped, it holds the namespace.
	pid, errno := forkIntoUserNamespace()
	if errno != 0 {
		return os.NewSyscallError("clone", errno)
	}
	defer func() { go reap(pid) }()
	process := fmt.Sprintf("/proc/%d/", pid)
	if err := errors.Join(
		os.WriteFile(process+"uid_map", mapLines(ids.users), 0),
		os.WriteFile(process+"gid_map", mapLines(ids.groups), 0),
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
