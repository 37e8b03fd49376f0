package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/host/quickio"
	"golang.org/x/sys/unix"
)

const (
	// Senders wait once this much is unwritten.
	softBacklog = 2 << 20
	// Resets and credits never wait, so a peer that stops reading is cut off here.
	hardBacklog = 16 << 20
	worthAWrite = 32 << 10
)

// Options say how one side of a connection behaves.
type Options struct {
	// Host is true on one side and false on the other; it keeps their stream ids apart.
	Host bool
	// Accept gets each stream that the peer opens. It runs on the reader, so it must not block.
	Accept func(*Stream, Opening)
	// MaxAccepted bounds the streams that the peer has open at once. Zero means no bound.
	MaxAccepted int
}

// Conn is one side of a connection. It is safe for concurrent use.
type Conn struct {
	socket  io.ReadWriteCloser
	raw     syscall.RawConn // nil if the socket has no descriptor
	quick   io.ReadWriter   // the cheapest way to use it
	options Options
	wake    chan struct{}
	done    chan struct{}
	inbound region // the host's; only the reader uses it

	mu         sync.Mutex // guards the rest, and every stream
	streams    map[uint32]*Stream
	nextID     uint32
	accepted   int
	wide       int // streams that we have widened and not closed
	out, spare []byte
	outbound   region // the worker's
	writing    bool
	written    sync.Cond
	err        error
}

// New returns a connection that does nothing until Serve. A socket with a descriptor must be non-blocking.
func New(socket io.ReadWriteCloser, options Options) *Conn {
	c := &Conn{
		socket: socket, options: options, streams: map[uint32]*Stream{},
		wake: make(chan struct{}, 1), done: make(chan struct{}),
		out: binary.LittleEndian.AppendUint32([]byte(magic), Version),
	}
	c.written.L = &c.mu
	c.quick = socket
	if socket, ok := socket.(syscall.Conn); ok {
		c.raw, _ = socket.SyscallConn()
	}
	if c.raw != nil {
		c.quick = quickio.NewSocket(c.raw)
	}
	if options.Host {
		c.nextID = 1
	}
	return c
}

// Serve runs the connection until it fails or is closed, and returns why.
func (c *Conn) Serve() error {
	go c.writeLoop()
	c.Kick()
	err := c.readLoop()
	if !errors.Is(err, ErrProtocol) && !errors.Is(err, ErrVersion) {
		err = ErrDisconnected // never io.EOF, which a reader would take for the end of its stream
	}
	c.fail(err)
	c.releaseMemory()
	return c.Err()
}

// Err returns why the connection ended, or nil.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close fails every stream and closes the socket.
func (c *Conn) Close() { c.fail(ErrClosed) }

// Open starts a stream. With end, this side will send nothing more on it.
// The stream's Value is set before any other goroutine can see it.
func (c *Conn) Open(opening Opening, end bool, value any) (*Stream, error) {
	if len(opening.Header) > MaxHeader || len(opening.Service) > 255 {
		return nil, fmt.Errorf("a header of %d bytes is over the limit of %d", len(opening.Header), MaxHeader)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaitRoom()
	if c.err != nil {
		return nil, c.err
	}
	c.nextID += 2
	for c.nextID == 0 || c.streams[c.nextID] != nil { // ids wrap around in a long life
		c.nextID += 2
	}
	s := c.newStream(c.nextID)
	s.Value = value
	s.sentEnd = end
	c.out = appendOpening(c.out, s.id, opening, flagIf(end, flagEnd))
	c.Kick()
	return s, nil
}

// Value returns the Value of the open stream with this id, or nil.
func (c *Conn) Value(id uint32) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.streams[id]; s != nil {
		return s.Value
	}
	return nil
}

// Unanswered returns the Values of the streams on which the peer may still send.
func (c *Conn) Unanswered() (values []any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.streams {
		if !s.gotEnd {
			values = append(values, s.Value)
		}
	}
	return values
}

// Kick has what is buffered written in the background.
func (c *Conn) Kick() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Flush writes what is buffered, unless another goroutine is already at it.
func (c *Conn) Flush() {
	c.mu.Lock()
	var err error
	for len(c.out) > 0 && !c.writing && c.err == nil && err == nil {
		batch := c.out
		c.out = c.spare[:0]
		c.writing = true
		c.mu.Unlock()
		_, err = c.quick.Write(batch)
		c.mu.Lock()
		c.spare = batch
		c.writing = false
		if cap(batch) > maxFragment { // an idle connection holds little
			c.spare = nil
			Recycle(batch)
		}
		c.written.Broadcast()
	}
	c.mu.Unlock()
	if err != nil {
		// The peer is gone, but its last words may be unread: the reader ends the connection.
		c.mu.Lock()
		c.out = nil
		c.written.Broadcast()
		c.mu.Unlock()
	}
}

// writeOrBuffer adds data to what is buffered. Much of it is cheaper to write than to copy,
// so that goes at once, as far as the socket has room.
func (c *Conn) writeOrBuffer(data []byte) {
	if len(data) >= worthAWrite && c.raw != nil && !c.writing && len(c.out) < worthAWrite {
		written := 0
		_ = c.raw.Write(func(fd uintptr) bool {
			written, _ = unix.Writev(int(fd), [][]byte{c.out, data}) // Flush meets any error again
			return true
		})
		buffered := min(max(written, 0), len(c.out))
		c.out = append(c.out[:0], c.out[buffered:]...)
		data = data[max(written-buffered, 0):]
		c.written.Broadcast()
	}
	c.out = Append(c.out, data)
}

// Sync returns once all that is buffered has been written.
func (c *Conn) Sync() {
	c.Kick()
	c.mu.Lock()
	defer c.mu.Unlock()
	for (len(c.out) > 0 || c.writing) && c.err == nil {
		c.written.Wait()
	}
}

func (c *Conn) writeLoop() {
	for {
		select {
		case <-c.wake:
			runtime.Gosched() // lets other senders join this write
			c.Flush()
		case <-c.done:
			return
		}
	}
}

func (c *Conn) awaitRoom() {
	for len(c.out) > softBacklog && c.err == nil {
		c.Kick()
		c.written.Wait()
	}
}

func (c *Conn) fail(err error) {
	c.mu.Lock()
	if c.err != nil {
		c.mu.Unlock()
		return
	}
	c.err = err
	var callbacks []func()
	for _, s := range c.streams {
		if callback := s.abort(err); callback != nil {
			callbacks = append(callbacks, callback)
		}
	}
	c.written.Broadcast()
	c.mu.Unlock()
	close(c.done)
	c.socket.Close()
	for _, callback := range callbacks {
		callback()
	}
}

func (c *Conn) newStream(id uint32) *Stream {
	s := &Stream{conn: c, id: id, messageLimit: MaxMessage, sendWindow: window, receiveWindow: window}
	s.changed.L = &c.mu
	s.inbox = s.firstFragment[:0]
	c.streams[id] = s
	return s
}

func (c *Conn) openedByPeer(id uint32) bool { return (id%2 == 1) != c.options.Host }

func (c *Conn) forget(s *Stream) {
	if c.streams[s.id] == s {
		delete(c.streams, s.id)
		if c.openedByPeer(s.id) {
			c.accepted--
		}
	}
}

func (c *Conn) appendReset(id uint32, code, message string) {
	code = code[:min(len(code), 255)]
	message = message[:min(len(message), maxReason)]
	c.out = appendHeader(c.out, 1+len(code)+len(message), id, kindReset, 0)
	c.out = append(appendName(c.out, code), message...)
	c.Kick()
}

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}
