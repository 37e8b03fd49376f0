package gateway

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

// sendStream has the server write the response as the function gives it, and then call Close.
func (x *http1) sendStream() {
	if x.response.Upgraded {
		x.upgrade()
		return
	}
	length := x.response.Length
	response := &x.ctx.Response
	if length != unknownLength || x.ctx.Request.Header.IsHTTP11() {
		// A body of known length goes past the server's buffer, so the head must not wait there.
		response.ImmediateHeaderFlush = length != unknownLength || !x.response.ChunkIsReady()
		response.SetBodyStream(x, length)
		return
	}
	// HTTP/1.0, which nginx speaks to its upstreams, has no chunks: the connection's end is the body's.
	defer x.Close()
	x.takeConnection()
	response.SetConnectionClose()
	response.Header.SetBytesV(correlationHeader, x.id[:])
	err := x.write(x.ctx.Conn(), response.Header.Header())
	if err != nil || x.isHead() {
		return
	}
	if _, err := x.WriteTo(x.ctx.Conn()); err != nil {
		x.conn.reset()
	}
}

// takeConnection has the server write nothing, and close the connection when the handler returns.
func (x *http1) takeConnection() {
	x.ctx.HijackSetNoResponse(true)
	x.ctx.Hijack(func(net.Conn) {})
}

// SupportsBodyWriteTo has the server call WriteTo, which copies nothing, rather than Read.
func (x *http1) SupportsBodyWriteTo() bool { return true }

func (x *http1) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// WriteTo sends the body. After an error the server closes the
// connection, which tells the client that the body is incomplete.
func (x *http1) WriteTo(w io.Writer) (int64, error) {
	if x.response.Length != unknownLength {
		w = x.ctx.Conn() // the server's writer would hold a chunk back until its buffer is full
	}
	err := x.download(func(batch [][]byte) error { return x.writeBatch(w, batch) })
	if err == nil {
		err = x.allowWrite()
	}
	return int64(x.sent), err
}

// writeBatch sends chunks as one. The server's writer takes up to three system calls for that, and needs them joined.
// It holds nothing back once it has written a chunk, so later ones can go straight to a plain socket.
func (x *http1) writeBatch(w io.Writer, batch [][]byte) error {
	size := 0
	for _, chunk := range batch {
		size += len(chunk)
	}
	if x.sent == 0 || x.response.Length != unknownLength || x.ctx.IsTLS() || !x.ctx.Request.Header.IsHTTP11() {
		joined := wire.Buffer(size)
		defer wire.Recycle(joined)
		for _, chunk := range batch {
			joined = append(joined, chunk...)
		}
		return x.write(w, joined)
	}
	if err := x.allowWrite(); err != nil {
		return err
	}
	framed := net.Buffers{fmt.Appendf(nil, "%x\r\n", size)}
	framed = append(framed, batch...)
	framed = append(framed, []byte("\r\n"))
	return x.conn.WriteAll(framed)
}

func (x *http1) write(w io.Writer, data []byte) error {
	err := x.allowWrite()
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// allowWrite gives the client its timeout anew, so that only a stalled one is dropped.
func (x *http1) allowWrite() error {
	return x.conn.SetWriteDeadline(time.Now().Add(x.gateway.options.ClientTimeout))
}
