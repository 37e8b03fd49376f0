package agent

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// The agent's CPU time is outside the workloads' limit. So all detached processes take turns at
// one slow reader, and one that writes faster waits, as it would for a slow terminal.
const (
	readBytes = 32 << 10
	readPause = 2 * time.Millisecond
	// maxPipeBytes is the most that a pipe holds. It ends the last read of one that a child keeps filling.
	maxPipeBytes = 1 << 20
)

// collector moves output from pipes and terminals into logs. It has an epoll
// of its own, because Go's would wake the agent for every write, however small.
type collector struct {
	mutex   sync.Mutex
	epoll   int
	buffer  []byte
	sources map[int]*source // by descriptor; nil until the first, since most sandboxes have none
}

// source is the agent's end of one stream of a process.
type source struct {
	fd      int
	stderr  bool
	log     *outputLog
	watched bool // until no process has it open
	waiting bool // it is out of the epoll until an attached reader has caught up
	running bool // its process has not ended; closing a terminal would hang up on it
}

// add starts to read a file that does not block. The caller still owns the file, and calls finish.
func (c *collector) add(file *os.File, stderr bool, log *outputLog) (*source, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if err := c.startOnce(); err != nil {
		return nil, fmt.Errorf("watch for output: %w", err)
	}
	fd, err := unix.FcntlInt(uintptr(agentproto.Descriptor(file)), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("keep the output: %w", err)
	}
	if err := c.watch(fd); err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("watch the output: %w", err)
	}
	added := &source{fd: fd, stderr: stderr, log: log, watched: true, running: true}
	c.sources[fd] = added
	log.countWriters(1)
	return added, nil
}

func (c *collector) watch(fd int) error {
	return unix.EpollCtl(c.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

// startOnce needs the mutex.
func (c *collector) startOnce() (err error) {
	if c.sources != nil {
		return nil
	}
	c.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	c.buffer = make([]byte, readBytes)
	c.sources = map[int]*source{}
	go c.collect()
	return nil
}

// collect takes one event at a time. The kernel goes round those that are ready, so a flood starves none.
func (c *collector) collect() {
	for events := make([]unix.EpollEvent, 1); ; time.Sleep(readPause) {
		if ready, _ := unix.EpollWait(c.epoll, events, -1); ready != 1 {
			continue
		}
		c.mutex.Lock()
		if from := c.sources[int(events[0].Fd)]; from != nil {
			c.readOrSuspend(from)
		}
		c.mutex.Unlock()
	}
}

// readOrSuspend needs the mutex. A source that is not read fills up, and its process then waits to write.
func (c *collector) readOrSuspend(from *source) {
	if from.log.isAhead() {
		_ = unix.EpollCtl(c.epoll, unix.EPOLL_CTL_DEL, from.fd, nil)
		from.waiting = true
		return
	}
	c.read(from)
	c.closeIfDone(from)
}

// resume reads on from the sources whose readers have caught up.
func (c *collector) resume(sources []*source) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, from := range sources {
		if from.watched && from.waiting && !from.log.isAhead() {
			from.waiting = c.watch(from.fd) != nil
		}
	}
}

// finish reads all that an ended process wrote. The source stays open for what the process left behind.
func (c *collector) finish(from *source) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for left := maxPipeBytes; left > 0; {
		n := c.read(from)
		if n == 0 {
			break
		}
		left -= n
	}
	from.running = false
	c.closeIfDone(from)
}

// read needs the mutex. It returns how many bytes it moved.
func (c *collector) read(from *source) int {
	n, err := syscall.Read(from.fd, c.buffer)
	if n > 0 {
		from.log.write(c.buffer[:n], from.stderr)
		return n
	}
	if from.watched && !errors.Is(err, syscall.EAGAIN) { // a terminal ends with EIO
		_ = unix.EpollCtl(c.epoll, unix.EPOLL_CTL_DEL, from.fd, nil)
		from.watched = false
		from.log.countWriters(-1)
	}
	return 0
}

// closeIfDone needs the mutex.
func (c *collector) closeIfDone(from *source) {
	if !from.watched && !from.running {
		delete(c.sources, from.fd)
		unix.Close(from.fd)
	}
}
