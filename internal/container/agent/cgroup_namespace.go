package agent

import (
	"errors"
	"fmt"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A cgroup namespace has its root where the process that makes it is. On v2, a cgroup that passes controllers on
// can hold no process. So a child of the agent makes the commands' namespace first, once, and ends.

// prepareUnified makes the namespace, and then gives the commands' cgroups their controllers.
func (c *cgroups) prepareUnified() (err error) {
	work := c.parents[0]
	c.namespace, err = makeCgroupNamespace(work)
	if err != nil {
		return fmt.Errorf("make the cgroup namespace: %w", err)
	}
	// A process may count as a member for a moment after it has been reaped.
	deadline := time.Now().Add(10 * time.Second)
	for {
		err := write(work, "cgroup.subtree_control", "+cpu +memory +pids")
		if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(100 * time.Microsecond)
	}
}

// makeCgroupNamespace returns a descriptor of a namespace whose root is the cgroup at dir.
func makeCgroupNamespace(dir int) (int, error) {
	// The child shares the agent's descriptors, and puts the namespace in place of this one.
	namespace, err := unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	clone := &cloneArgs{
		flags:      unix.CLONE_INTO_CGROUP | unix.CLONE_NEWCGROUP | unix.CLONE_FILES,
		exitSignal: uint64(syscall.SIGCHLD),
		cgroup:     uint64(dir),
	}
	path := []byte("/proc/self/ns/cgroup\x00") // no workload has run yet that could have changed it
	pid, errno := forkAndOpen(clone, &path[0], uintptr(namespace))
	if errno != 0 {
		return -1, errno
	}
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(int(pid), &status, 0, nil); err != nil {
		return -1, err
	}
	if !status.Exited() {
		return -1, fmt.Errorf("its process ended with %v", status.Signal())
	}
	if status.ExitStatus() != 0 {
		return -1, syscall.Errno(status.ExitStatus())
	}
	return namespace, nil
}

// forkAndOpen starts a child that opens path as the descriptor target, and exits with the error's number.
// The rules of fork.go hold for it.
//
//go:nosplit
//go:norace
func forkAndOpen(clone *cloneArgs, path *byte, target uintptr) (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall(unix.SYS_CLONE3, uintptr(unsafe.Pointer(clone)), unsafe.Sizeof(*clone), 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	fd, _, errno := syscall.RawSyscall(unix.SYS_OPENAT, 0, uintptr(unsafe.Pointer(path)), unix.O_CLOEXEC)
	if errno == 0 {
		_, _, errno = syscall.RawSyscall(unix.SYS_DUP3, fd, target, unix.O_CLOEXEC)
		_, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, fd, 0, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0)
	}
}
