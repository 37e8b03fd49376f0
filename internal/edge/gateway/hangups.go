package gateway

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A client that has only closed its sending half, as nc does, looks like one that
// has left. It gets this long for its answer.
const halfCloseGrace = 200 * time.Millisecond

// hangups tells connections when their clients leave. One epoll set for them all
// costs a request nothing, where net/http's way costs it a goroutine and a read.
type hangups struct {
	epoll *os.File
	raw   syscall.RawConn

	mu     sync.Mutex
	conns  map[int32]*conn
	lastID int32
}

func watchHangups() (*hangups, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making an epoll set: %w", err)
	}
	err = unix.SetNonblock(fd, true) // so that Go's poller waits on it, rather than a thread
	h := &hangups{epoll: os.NewFile(uintptr(fd), "epoll"), conns: map[int32]*conn{}}
	if err == nil {
		h.raw, err = h.epoll.SyscallConn()
	}
	if err != nil {
		h.epoll.Close()
		return nil, err
	}
	go func() { _ = h.raw.Read(h.dispatch) }()
	return h, nil
}

func (h *hangups) dispatch(epoll uintptr) (done bool) {
	var events [128]unix.EpollEvent
	for {
		n, err := unix.EpollWait(int(epoll), events[:], 0)
		if n <= 0 && err != unix.EINTR { //nolint:errorlint // a bare errno
			return false
		}
		h.mu.Lock()
		for _, event := range events[:max(n, 0)] {
			if c := h.conns[event.Fd]; c != nil {
				time.AfterFunc(halfCloseGrace, c.hangUp)
			}
		}
		h.mu.Unlock()
	}
}

// add watches a connection. Closing its socket takes it out of the epoll set.
func (h *hangups) add(c *conn) error {
	socket, err := c.Plain().(syscall.Conn).SyscallConn()
	if err != nil {
		return err
	}
	h.mu.Lock()
	h.lastID++
	for h.lastID == 0 || h.conns[h.lastID] != nil {
		h.lastID++
	}
	c.id = h.lastID
	h.conns[c.id] = c
	h.mu.Unlock()

	event := &unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLONESHOT, Fd: c.id}
	var socketErr, addErr error
	err = h.raw.Control(func(epoll uintptr) {
		socketErr = socket.Control(func(fd uintptr) {
			addErr = unix.EpollCtl(int(epoll), unix.EPOLL_CTL_ADD, int(fd), event)
		})
	})
	return cmp.Or(err, socketErr, addErr)
}

func (h *hangups) remove(c *conn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.conns, c.id)
}

// close stops watching, and cuts the connections that are left.
func (h *hangups) close() {
	h.epoll.Close()
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.conns {
		c.Conn.Close()
	}
}
