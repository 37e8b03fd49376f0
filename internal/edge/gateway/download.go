package gateway

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

// A batch is what goes to the client in one write.
const (
	batchBytes  = 256 << 10
	batchChunks = 512
)

var errCutOff = errors.New("the response was cut off")

// stream has the server write the response as the function gives it, and then call Close.
func (x *exchange) stream() {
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
	x.ctx.HijackSetNoResponse(true)
	x.ctx.Hijack(func(net.Conn) {})
	response.SetConnectionClose()
	response.Header.SetBytesV(correlationHeader, x.id[:])
	err := x.write(x.ctx.Conn(), response.Header.Header())
	if err != nil || x.ctx.IsHead() {
		return
	}
	if _, err := x.WriteTo(x.ctx.Conn()); err != nil {
		x.conn.reset()
	}
}

// SupportsBodyWriteTo has the server call WriteTo, which copies nothing, rather than Read.
func (x *exchange) SupportsBodyWriteTo() bool { return true }

func (x *exchange) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// WriteTo sends the body. After an error the server closes the
// connection, which tells the client that the body is incomplete.
func (x *exchange) WriteTo(w io.Writer) (int64, error) {
	if x.response.Length != unknownLength {
		w = x.ctx.Conn() // the server's writer would hold a chunk back until its buffer is full
	}
	for {
		batch, ended, r := x.nextBatch()
		if err := x.writeBatch(w, batch); err != nil {
			r = refusal.ClientLeft()
		}
		for _, chunk := range batch {
			x.sent += len(chunk)
			wire.Recycle(chunk)
		}
		if r != nil {
			x.response.Reject()
			x.status = r.Status
			r.Cause = errCutOff.Error() + ": " + r.Cause
			x.version.Recorder.Refused(x.id, r)
			return int64(x.sent), errCutOff
		}
		if ended {
			return int64(x.sent), x.allowWrite()
		}
	}
}

// nextBatch waits for one chunk, and adds those that have arrived behind it. The chunk that completes
// a declared length waits for the stream's end, or a body that goes on would pass for a whole one.
func (x *exchange) nextBatch() (batch [][]byte, ended bool, r *refusal.Refusal) {
	limit := x.gateway.options.MaxResponseBody
	size := 0
	for {
		chunk, err := x.response.NextChunk()
		size += len(chunk)
		total := x.sent + size
		switch {
		case err != nil && total == x.response.Length:
			return nil, false, x.explain(err)
		case err != nil:
			return batch, false, x.explain(err)
		case x.response.Length != unknownLength && total > x.response.Length:
			return nil, false, wrongLength("longer", x.response.Length)
		case len(chunk) == 0 && total < x.response.Length:
			return batch, false, wrongLength("shorter", x.response.Length)
		case len(chunk) == 0:
			return batch, true, nil
		case limit > 0 && int64(total) > limit:
			return batch, false, refusal.ResponseTooLarge(limit)
		}
		batch = append(batch, chunk)
		full := size >= batchBytes || len(batch) >= batchChunks
		if total != x.response.Length && (full || !x.response.ChunkIsReady()) {
			return batch, false, nil
		}
	}
}

func wrongLength(how string, declared int) *refusal.Refusal {
	const cause = "its body is %s than its Content-Length of %d; delete that header when you change a body"
	return refusal.New(500, fmt.Sprintf(cause, how, declared))
}

// writeBatch sends chunks as one. The server's writer takes up to three system calls for that, and needs them joined.
// It holds nothing back once it has written a chunk, so later ones can go straight to a plain socket.
func (x *exchange) writeBatch(w io.Writer, batch [][]byte) error {
	if len(batch) == 0 {
		return nil
	}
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
	_, err := framed.WriteTo(x.conn.Conn)
	return err
}

func (x *exchange) write(w io.Writer, data []byte) error {
	err := x.allowWrite()
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// allowWrite gives the client its timeout anew, so that only a stalled one is dropped.
func (x *exchange) allowWrite() error {
	return x.conn.SetWriteDeadline(time.Now().Add(x.gateway.options.ClientTimeout))
}
