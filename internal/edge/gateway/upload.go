package gateway

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

var uploadBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// upload streams a request's body to the function, as fast as the function reads it.
type upload struct {
	socket  interface{ SetReadDeadline(time.Time) error } // a connection, or one stream of it
	call    workerpool.Call
	length  int // or unknownLength
	options *Options

	reading  sync.Mutex // held while body is in use
	body     io.Reader
	stopped  atomic.Bool
	complete atomic.Bool
	refusal  atomic.Pointer[refusal.Refusal] // set if the client is to blame for the call's end
}

func (u *upload) run() {
	buffer := uploadBuffers.Get().(*[64 << 10]byte)
	defer uploadBuffers.Put(buffer)
	limit := u.options.MaxRequestBody
	total := 0
	for {
		n, err := u.read(buffer[:])
		total += n
		ended := errors.Is(err, io.EOF) && (u.length == unknownLength || total == u.length)
		if limit > 0 && int64(total) > limit {
			u.refuse(refusal.RequestTooLarge(limit))
			return
		}
		if err != nil && !ended {
			u.fail(err)
			return
		}
		u.complete.Store(ended)
		if err := u.call.SendBody(buffer[:n]); err != nil {
			return // the function has stopped reading
		}
		if ended {
			u.call.EndBody()
			return
		}
	}
}

// fail ends an upload whose body could not be read.
func (u *upload) fail(err error) {
	switch {
	case u.stopped.Load():
		u.call.AbandonBody()
	case errors.Is(err, os.ErrDeadlineExceeded):
		u.refuse(refusal.New(408, "request body timed out"))
	default:
		u.refuse(refusal.New(400, "request body is cut short or malformed"))
	}
}

func (u *upload) read(buffer []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	if u.stopped.Load() { // the connection may be serving another request by now
		return 0, net.ErrClosed
	}
	_ = u.socket.SetReadDeadline(time.Now().Add(u.options.ClientTimeout))
	if u.stopped.Load() { // the line above may have undone stop's deadline
		return 0, net.ErrClosed
	}
	// Over HTTP/2, a deadline that passes ends the body even while it is the function that is behind.
	defer func() { _ = u.socket.SetReadDeadline(time.Time{}) }()
	return u.body.Read(buffer)
}

func (u *upload) refuse(r *refusal.Refusal) {
	u.refusal.Store(r)
	u.call.Cancel()
}

// stop gives the body back to the server, and reports whether all of it was read.
func (u *upload) stop() bool {
	wasStopped := u.stopped.Swap(true)
	if !wasStopped && !u.complete.Load() {
		_ = u.socket.SetReadDeadline(time.Now())
		u.reading.Lock() // which waits for the read that this has interrupted
		defer u.reading.Unlock()
	}
	return u.complete.Load()
}
