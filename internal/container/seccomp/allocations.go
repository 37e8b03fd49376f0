package seccomp

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is the kernel's struct seccomp_notif.
type notification struct {
	id   uint64
	_    [6]uint32 // the caller, flags, the call's number, the architecture and the instruction pointer
	args [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32 // negative
	flags uint32
}

// ReviewAllocations makes each fallocate of this process's future children wait for approve, which is given
// its length. One that is not approved fails with ENOSPC. This process must not call fallocate itself.
func ReviewAllocations(approve func(bytes int64) bool) error {
	filter, err := load("reviewalloc")
	if err != nil {
		return err
	}
	fd, err := install(filter, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if errors.Is(err, unix.EBUSY) {
		// A process can have only one listener, and LXD and WSL have taken it. A C library then writes zeros instead.
		filter, err := load("noalloc")
		if err != nil {
			return err
		}
		return Install(filter)
	}
	if err != nil {
		return err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return fmt.Errorf("listen for allocations: %w", err)
	}
	listener, err := os.NewFile(uintptr(fd), "seccomp listener").SyscallConn()
	if err != nil {
		return err
	}
	go keepAnswering(listener, func(fd uintptr) {
		for hasNotification(fd) {
			answerAllocation(fd, approve)
		}
	})
	return nil
}

// keepAnswering calls answerAll whenever the listener may have a notification, until it is closed.
//
// The kernel reports POLLERR in place of a notification if a signal comes while it waits for the listener's lock.
// Go's poller then refuses to wait until the next event, so in the meantime this looks now and then.
func keepAnswering(listener syscall.RawConn, answerAll func(fd uintptr)) {
	const pause = 50 * time.Millisecond
	for {
		_ = listener.Read(func(fd uintptr) (done bool) {
			answerAll(fd)
			return false
		})
		if err := listener.Control(answerAll); err != nil {
			return
		}
		time.Sleep(pause)
	}
}

// hasNotification is needed because receiving one blocks whatever the descriptor's flags.
func hasNotification(listener uintptr) bool {
	ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
	for {
		_, err := unix.Poll(ready, 0)
		interrupted := errors.Is(err, unix.EINTR) || ready[0].Revents == unix.POLLERR
		if !interrupted {
			return ready[0].Revents&unix.POLLIN != 0
		}
	}
}

// answerAllocation ignores errors, which mean that the caller was interrupted or killed.
func answerAllocation(listener uintptr, approve func(bytes int64) bool) {
	const lengthArgument = 3
	var asked notification
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener,
		unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&asked)))
	if errno != 0 {
		return
	}
	answer := response{id: asked.id, errno: -int32(unix.ENOSPC)}
	// The length is in a register, so the caller cannot change it after the look. The kernel refuses a negative one.
	length := int64(asked.args[lengthArgument])
	if length <= 0 || approve(length) {
		answer = response{id: asked.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	}
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
}
