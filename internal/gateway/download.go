package gateway

import (
	"errors"
	"io"
	"net"
	"time"
)

var errCutOff = errors.New("the response was cut off")

// stream has the server write the response as the function gives it, and then call Close.
func (x *exchange) stream(length int) {
	x.length = length
	response := &x.ctx.Response
	if length != unknownLength || x.ctx.Request.Header.IsHTTP11() {
		response.ImmediateHeaderFlush = !x.task.Ready()
		response.SetBodyStream(x, length)
		return
	}
	// HTTP/1.0, which nginx speaks to its upstreams, has no chunks: the connection's end is the body's.
	defer x.Close()
	x.ctx.HijackSetNoResponse(true)
	x.ctx.Hijack(func(net.Conn) {})
	response.SetConnectionClose()
	response.Header.SetBytesV(correlationHeader, x.id[:])
	if x.write(x.ctx.Conn(), response.Header.Header()) == nil && !x.ctx.IsHead() {
		_, _ = x.WriteTo(x.ctx.Conn())
	}
}

// SupportsBodyWriteTo has the server call WriteTo, which copies nothing, rather than Read.
func (x *exchange) SupportsBodyWriteTo() bool { return true }

func (x *exchange) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// WriteTo sends the body. After an error the server closes the connection, which tells the client that the body is incomplete.
func (x *exchange) WriteTo(w io.Writer) (int64, error) {
	limit := x.version.gateway.options.MaxResponseBody
	for {
		chunk, err := x.task.Receive()
		var r *refusal
		switch {
		case err != nil:
			r = x.explain(err)
		case len(chunk) == 0:
			x.whole = true
			return int64(x.sent), x.allowWrite()
		case limit > 0 && int64(x.sent+len(chunk)) > limit:
			r = tooLarge(500, "response", limit)
		case x.write(w, chunk) != nil:
			r = refuse(statusClientLeft, "the client left")
		default:
			x.sent += len(chunk)
			continue
		}
		x.status, r.cause = r.status, errCutOff.Error()+": "+r.cause
		x.version.function.record(x.id, r)
		return int64(x.sent), errCutOff
	}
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
	return x.conn.SetWriteDeadline(time.Now().Add(x.version.gateway.options.ClientTimeout))
}
