//go:build !race

package quickio

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

func receive(fd uintptr, buffer []byte) (int, syscall.Errno) {
	return call(unix.SYS_RECVFROM, fd, buffer)
}

func send(fd uintptr, data []byte) (int, syscall.Errno) { return call(unix.SYS_SENDTO, fd, data) }

// call never sleeps, even if another process that has the socket makes it blocking. So no signal interrupts it.
func call(number, fd uintptr, buffer []byte) (int, syscall.Errno) {
	const flags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL
	count, _, errno := syscall.RawSyscall6(
		number, fd, uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(count), 0
}
