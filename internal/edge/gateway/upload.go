package gateway

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

// wholeBodyLimit is how much of a body fasthttp reads before it calls the handler.
const wholeBodyLimit = 8 << 10

var uploadBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// upload streams a request's body to its task, as fast as the function reads it.
type upload struct {
	socket  net.Conn
	task    *jshost.Task
	length  int // or unknownLength
	options *Options

	reading  sync.Mutex // held while body is in use
	body     io.Reader
	stopped  atomic.Bool
	complete atomic.Bool
	refusal  atomic.Pointer[refusal] // set if the client is to blame for the task's end
}

func (u *upload) run() {
	buffer := uploadBuffers.Get().(*[64 << 10]byte)
	defer uploadBuffers.Put(buffer)
	for total := 0; ; {
		n, err := u.read(buffer[:])
		total += n
		ended := errors.Is(err, io.EOF) && (u.length == unknownLength || total == u.length)
		switch limit := u.options.MaxRequestBody; {
		case limit > 0 && int64(total) > limit:
			u.refuse(tooLarge(413, "request", limit))
		case ended:
			u.complete.Store(true)
			if n == 0 || u.task.Send(buffer[:n]) == nil {
				u.task.End()
			}
		case err == nil:
			if n == 0 || u.task.Send(buffer[:n]) == nil {
				continue
			}
		case u.stopped.Load():
			_ = u.task.SendLast(nil)
		case errors.Is(err, os.ErrDeadlineExceeded):
			u.refuse(refuse(408, "request body timed out"))
		default:
			u.refuse(refuse(400, "request body is cut short or malformed"))
		}
		return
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
	return u.body.Read(buffer)
}

func (u *upload) refuse(r *refusal) {
	u.refusal.Store(r)
	u.task.Close()
}

// stop gives the body back to the server, and reports whether all of it was read.
func (u *upload) stop() bool {
	if !u.stopped.Swap(true) && !u.complete.Load() {
		_ = u.socket.SetReadDeadline(time.Now())
		u.reading.Lock()
		defer u.reading.Unlock()
		// The server may try to read past what is left.
		_ = u.socket.SetReadDeadline(time.Now().Add(lingerTime))
		connOf(u.socket).linger.Store(true)
	}
	return u.complete.Load()
}
