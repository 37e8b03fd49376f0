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
	id     uint64
	thread uint32
	_      uint32 // flags
	number uint32
	_      [3]uint32 // the architecture and the instruction pointer
	args   [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id     uint64
	result int64
	errno  int32 // negative
	flags  uint32
}

// Affinity is a thread's call of sched_getaffinity about itself.
type Affinity struct {
	Thread  int
	Size    int     // of its mask, in bytes
	Address uintptr // likewise
}

// Reviewer has a say in some system calls of workloads.
type Reviewer struct {
	// Approve is given the length of each fallocate. One that it does not approve fails with ENOSPC.
	Approve func(bytes int64) bool
	// Answer may fill a mask in the kernel's place, and returns its size. It may be nil.
	// It is not called before Linux 5.19, where a caller could stop waiting and use that memory for something else.
	Answer func(Affinity) (size int, answered bool)
}

// Review makes those calls of this process's future children wait for the reviewer.
// This process must not make them itself.
func Review(reviewer Reviewer) error {
	var fd int
	var err error
	if reviewer.Answer != nil {
		fd, err = listen("reviewall", unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	}
	if reviewer.Answer == nil || errors.Is(err, unix.EINVAL) {
		fd, err = listen("reviewalloc", 0)
	}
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
		return fmt.Errorf("listen for system calls: %w", err)
	}
	listener, err := os.NewFile(uintptr(fd), "seccomp listener").SyscallConn()
	if err != nil {
		return err
	}
	go keepAnswering(listener, func(fd uintptr) {
		for hasNotification(fd) {
			reviewer.answer(fd)
		}
	})
	return nil
}

func listen(name string, flags uintptr) (int, error) {
	filter, err := load(name)
	if err != nil {
		return -1, err
	}
	return install(filter, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|flags)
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

// answer ignores errors, which mean that the caller was interrupted or killed.
func (r Reviewer) answer(listener uintptr) {
	var asked notification
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener,
		unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&asked)))
	if errno != 0 {
		return
	}
	answer := r.decide(asked)
	answer.id = asked.id
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
}

// decide reads only registers, which the caller cannot change after the look.
func (r Reviewer) decide(asked notification) response {
	goOn := response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if asked.number == unix.SYS_SCHED_GETAFFINITY {
		call := Affinity{Thread: int(asked.thread), Size: int(uint32(asked.args[1])), Address: uintptr(asked.args[2])}
		if size, answered := r.Answer(call); answered {
			return response{result: int64(size)}
		}
		return goOn
	}
	length := int64(asked.args[3])
	if length <= 0 || r.Approve(length) { // the kernel refuses a negative one
		return goOn
	}
	return response{errno: -int32(unix.ENOSPC)}
}
