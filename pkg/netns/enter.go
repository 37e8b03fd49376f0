package netns

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"github.com/mdlayher/netlink"
	"github.com/nativesandbox/nativesandbox/internal/host/osthread"
	"golang.org/x/sys/unix"
)

// openNamespace opens the network namespace of a guest. It refuses the caller's own,
// so that a wrong pid never puts a guest's rules on the host.
func openNamespace(pid int) (*os.File, error) {
	target, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return nil, err
	}
	theirs, theirErr := target.Stat()
	ours, ourErr := os.Stat("/proc/thread-self/ns/net")
	err = errors.Join(theirErr, ourErr)
	if err == nil && os.SameFile(theirs, ours) {
		err = fmt.Errorf("process %d has no network namespace of its own", pid)
	}
	if err != nil {
		target.Close()
		return nil, err
	}
	return target, nil
}

// inNamespace runs do on a thread that is in the network namespace of pid. It needs root.
func inNamespace(pid int, do func() error) error {
	target, err := openNamespace(pid)
	if err != nil {
		return err
	}
	defer target.Close()
	return osthread.Disposable(func() error {
		if err := unix.Setns(int(target.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return do()
	})
}

// moveToGuest replaces the socket of conn with one that was made in the network namespace of pid, and so speaks to
// that. The libraries take no descriptor, and cannot enter a namespace without root. If it fails, it closes conn.
func moveToGuest(conn *netlink.Conn, protocol, pid int) error {
	raw, err := conn.SyscallConn()
	if err == nil {
		kind := socketKind{family: unix.AF_NETLINK, kind: unix.SOCK_RAW, protocol: uintptr(protocol)}
		controlErr := raw.Control(func(fd uintptr) { err = replaceSocket(fd, kind, pid) })
		err = errors.Join(err, controlErr)
	}
	if err != nil {
		conn.Close()
	}
	return err
}

// socketKind holds the arguments of socket(2).
type socketKind struct{ family, kind, protocol uintptr }

func replaceSocket(fd uintptr, kind socketKind, pid int) error {
	if os.Geteuid() == 0 {
		return inNamespace(pid, func() error { return asError(openSocketAs(fd, &kind)) })
	}
	target, err := openNamespace(pid)
	if err != nil {
		return err
	}
	defer target.Close()
	owner, err := unix.IoctlRetInt(int(target.Fd()), unix.NS_GET_USERNS)
	if err != nil {
		return err
	}
	defer unix.Close(owner)
	return replaceSocketInChild(fd, &kind, uintptr(owner), target.Fd())
}

// replaceSocketInChild is for a user, who may enter a network namespace only from the user namespace that owns it.
// A process with threads cannot join one of those, so a child does, which shares this process's descriptors.
func replaceSocketInChild(fd uintptr, kind *socketKind, userNamespace, netNamespace uintptr) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// The child has no Go runtime to run a signal handler with.
	var all, before unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before); err != nil {
		return err
	}
	child, errno := forkToOpenSocket(fd, kind, userNamespace, netNamespace)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if errno != 0 {
		return os.NewSyscallError("clone", errno)
	}
	var status unix.WaitStatus
	err := error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(int(child), &status, unix.WCLONE, nil)
	}
	if err != nil {
		return os.NewSyscallError("wait4", err)
	}
	if !status.Exited() {
		return fmt.Errorf("the process that enters the sandbox's network got the signal %q", status.Signal())
	}
	return asError(syscall.Errno(status.ExitStatus()))
}

// forkToOpenSocket returns only in the parent. The child exits with an errno, and sends no signal when it does, so
// no other code of the program can reap it. Until then it makes only raw system calls, as Go's own fork does.
//
//go:nosplit
//go:norace
func forkToOpenSocket(fd uintptr, kind *socketKind, userNamespace, netNamespace uintptr) (uintptr, syscall.Errno) {
	child, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_FILES, 0, 0, 0, 0, 0)
	if child != 0 || errno != 0 {
		return child, errno
	}
	_, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, userNamespace, unix.CLONE_NEWUSER, 0, 0, 0, 0)
	if errno == 0 {
		_, _, errno = syscall.RawSyscall6(unix.SYS_SETNS, netNamespace, unix.CLONE_NEWNET, 0, 0, 0, 0)
	}
	if errno == 0 {
		errno = openSocketAs(fd, kind)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}

// openSocketAs puts a new socket at fd. It blocks, since Go's poller knows only the socket that it replaces.
//
//go:nosplit
//go:norace
func openSocketAs(fd uintptr, of *socketKind) syscall.Errno {
	socket, _, errno := syscall.RawSyscall6(unix.SYS_SOCKET, of.family, of.kind|unix.SOCK_CLOEXEC, of.protocol, 0, 0, 0)
	if errno != 0 {
		return errno
	}
	_, _, errno = syscall.RawSyscall6(unix.SYS_DUP3, socket, fd, unix.O_CLOEXEC, 0, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, socket, 0, 0, 0, 0, 0)
	return errno
}

func asError(errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
