//go:build race

package quickio

import (
	"errors"
	"syscall"
)

// Only through package syscall does the race detector learn that a write comes before the read of it.

func receive(fd uintptr, buffer []byte) (int, syscall.Errno) {
	return result(syscall.Read(int(fd), buffer))
}

func send(fd uintptr, data []byte) (int, syscall.Errno) { return result(syscall.Write(int(fd), data)) }

func result(count int, err error) (int, syscall.Errno) {
	errno, _ := errors.AsType[syscall.Errno](err)
	return max(count, 0), errno
}
