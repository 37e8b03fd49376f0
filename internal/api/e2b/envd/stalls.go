package envd

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxStall is how long one read or write may wait for a client. A stream as a whole has no limit.
	maxStall = 5 * time.Minute
	// drainPatience is how long the server reads on from a body that it has already answered.
	drainPatience = 5 * time.Second
)

// LimitStalls cuts off a client that stops sending its body or reading its answer. Call done when it is answered.
func LimitStalls(w http.ResponseWriter, r *http.Request) (_ http.ResponseWriter, _ *http.Request, done func()) {
	client := &stallingClient{ResponseWriter: w, control: http.NewResponseController(w), isHTTP1: r.ProtoMajor == 1}
	client.bodyEnded.Store(r.ContentLength == 0)
	limited := *r
	limited.Body = stallingBody{from: r.Body, client: client}
	return client, &limited, client.finish
}

// stallingClient sets a deadline only for the length of each read and write.
// Errors in setting one are left to that read or write, which fails too.
type stallingClient struct {
	http.ResponseWriter
	control   *http.ResponseController
	isHTTP1   bool
	answering bool
	bodyEnded atomic.Bool

	// The proxy's transport can go on reading the body after the handler, when the connection is no longer ours.
	mutex    sync.Mutex
	finished bool
}

func (c *stallingClient) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *stallingClient) WriteHeader(status int) {
	if status >= http.StatusOK {
		c.beginAnswer()
	}
	c.ResponseWriter.WriteHeader(status)
}

// beginAnswer gives up the connection if the body is unread, or net/http would hold the answer back to wait for it.
func (c *stallingClient) beginAnswer() {
	if !c.answering && c.isHTTP1 && !c.bodyEnded.Load() {
		c.Header().Set("Connection", "close")
	}
	c.answering = true
}

func (c *stallingClient) Write(data []byte) (int, error) {
	defer c.beginWrite()()
	return c.ResponseWriter.Write(data)
}

func (c *stallingClient) Flush() {
	defer c.beginWrite()()
	_ = c.control.Flush() // the next write fails too
}

func (c *stallingClient) beginWrite() (end func()) {
	c.beginAnswer()
	_ = c.control.SetWriteDeadline(time.Now().Add(maxStall))
	return func() { _ = c.control.SetWriteDeadline(time.Time{}) }
}

func (c *stallingClient) setReadDeadline(deadline time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.finished {
		_ = c.control.SetReadDeadline(deadline)
	}
}

// finish bounds what net/http has left to do: the last write, and the rest of the body.
func (c *stallingClient) finish() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.finished = true
	_ = c.control.SetWriteDeadline(time.Now().Add(maxStall))
	if !c.bodyEnded.Load() {
		_ = c.control.SetReadDeadline(time.Now().Add(drainPatience))
	}
}

type stallingBody struct {
	from   io.Reader
	client *stallingClient
}

func (b stallingBody) Read(into []byte) (int, error) {
	if b.client.bodyEnded.Load() {
		return 0, io.EOF
	}
	b.client.setReadDeadline(time.Now().Add(maxStall))
	n, err := b.from.Read(into)
	b.client.setReadDeadline(time.Time{})
	b.client.bodyEnded.Store(err == io.EOF)
	return n, err
}

// Close is left to net/http, since closing a body waits for the rest of it.
func (stallingBody) Close() error { return nil }
