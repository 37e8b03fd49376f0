// Package quickio reads and writes busy sockets at less cost than package net.
//
// Go takes every system call for one that may block. So it wakes a thread to watch the call, which may hand the
// caller's work to a third. A call on a non-blocking socket needs none of that, and these go without it.
package quickio

import (
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

// Socket reads and writes a non-blocking socket. It waits in Go's poller, so deadlines and Close work as usual.
type Socket struct {
	raw              syscall.RawConn
	reading, writing transfer
}

// transfer is the call in progress in one direction. It is used again, so that no call allocates.
type transfer struct {
	sync.Mutex
	try    func(fd uintptr) (done bool)
	buffer []byte
	count  int
	errno  syscall.Errno
}

// NewSocket leaves the closing of the socket to its owner.
func NewSocket(raw syscall.RawConn) *Socket {
	s := &Socket{raw: raw}
	s.reading.try = s.reading.tryRead
	s.writing.try = s.writing.tryWrite
	return s
}

func (s *Socket) Read(buffer []byte) (int, error) {
	if len(buffer) == 0 {
		return 0, nil
	}
	count, err := s.reading.run("read", buffer, s.raw.Read)
	if count == 0 && err == nil {
		return 0, io.EOF
	}
	return count, err
}

func (s *Socket) Write(data []byte) (int, error) { return s.writing.run("write", data, s.raw.Write) }

func (t *transfer) run(name string, buffer []byte, poll func(func(uintptr) bool) error) (int, error) {
	t.Lock()
	defer t.Unlock()
	t.buffer = buffer
	t.count = 0
	t.errno = 0
	err := poll(t.try)
	t.buffer = nil
	if err == nil && t.errno != 0 {
		err = &net.OpError{Op: name, Net: "socket", Err: os.NewSyscallError(name, t.errno)}
	}
	return t.count, err
}

func (t *transfer) tryRead(fd uintptr) (done bool) {
	t.count, t.errno = receive(fd, t.buffer)
	return t.errno != syscall.EAGAIN
}

func (t *transfer) tryWrite(fd uintptr) (done bool) {
	for t.count < len(t.buffer) {
		var sent int
		sent, t.errno = send(fd, t.buffer[t.count:])
		if t.errno != 0 {
			return t.errno != syscall.EAGAIN
		}
		t.count += sent
	}
	return true
}
