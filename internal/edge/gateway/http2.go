package gateway

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"golang.org/x/net/http/httpguts"
)

// http2 is an exchange on one stream of an HTTP/2 connection.
type http2 struct {
	exchange
	w            http.ResponseWriter
	r            *http.Request
	control      *http.ResponseController
	stopWatching func() bool
}

func (g *Gateway) handleHTTP2(w http.ResponseWriter, r *http.Request) {
	x := &http2{w: w, r: r, control: http.NewResponseController(w)}
	x.gateway = g
	x.via = x
	x.conn = r.Context().Value(connKey{}).(*conn)
	x.conn.hasAsked.Store(true)
	x.began = time.Now()
	x.method = []byte(r.Method)
	x.identify(x.header("Traceparent"))
	limit := g.options.MaxRequestBody
	switch {
	case x.conn.refused:
		x.refuse(tooManyConnections())
	case headSize(r) > maxRequestHead:
		x.refuse(headTooLarge())
	case !httpguts.ValidHeaderFieldName(r.Method): // both are tokens
		x.refuse(malformed())
	case limit > 0 && r.ContentLength > limit:
		x.refuse(refusal.RequestTooLarge(limit))
	default:
		x.serve([]byte(r.Host), []byte(r.RequestURI), true)
	}
	x.allowWrite() // for what the server still has to send
}

// headSize is what the request's head would take in HTTP/1.1.
func headSize(r *http.Request) int {
	size := len(r.Method) + len(r.RequestURI) + len(r.Host)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value) + len(": \r\n")
		}
	}
	return size
}

func (x *http2) headerValues(name string) (values [][]byte) {
	for _, value := range x.r.Header.Values(name) {
		values = append(values, []byte(value))
	}
	return values
}

func (x *http2) newRequest() *workerpool.Request {
	request := &workerpool.Request{BodyKind: workerpool.StreamedBody}
	if x.r.ContentLength == 0 || x.takesNoBody() {
		request.BodyKind = workerpool.NoBody
	}
	// A function finds the authority where HTTP/1.1 has it.
	request.AddHeader([]byte("Host"), []byte(x.r.Host))
	for _, name := range slices.Sorted(maps.Keys(x.r.Header)) {
		if name == "Host" || x.isMalformedTrace([]byte(name)) {
			continue
		}
		for _, value := range x.r.Header[name] {
			request.AddHeader([]byte(name), []byte(value))
		}
	}
	return request
}

func (x *http2) newUpload() *upload {
	return &upload{socket: x.control, body: x.r.Body, length: int(x.r.ContentLength)}
}

// abandonUpload has nothing to do, because the server resets the stream after the response.
func (x *http2) abandonUpload() {}

func (x *http2) cancelIfClientLeaves(call workerpool.Call) {
	if x.stopWatching != nil {
		x.stopWatching()
	}
	if call != (workerpool.Call{}) {
		x.stopWatching = context.AfterFunc(x.r.Context(), call.Cancel)
	}
}

func (x *http2) clientHasLeft() bool { return x.r.Context().Err() != nil }

// setStatus has nothing to do, because the exchange keeps the status, and HTTP/2 has no text for one.
func (x *http2) setStatus(int, []byte) {}

func (x *http2) addHeader(name, value []byte) { x.w.Header().Add(string(name), string(value)) }

func (x *http2) dropHeader(name string) { x.w.Header().Del(name) }

func (x *http2) resetHead() { clear(x.w.Header()) }

func (x *http2) writeHead(length int) {
	header := x.w.Header()
	header.Set(correlationHeader, x.id.String())
	if length != unknownLength && x.status != http.StatusNoContent && x.status != http.StatusNotModified {
		header.Set("Content-Length", strconv.Itoa(length))
	}
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // or the server would guess one
	}
	if x.conn.refused || x.gateway.running.Err() != nil {
		header.Set("Connection", "close") // the server sends GOAWAY for this
	}
	x.w.WriteHeader(x.status)
}

func (x *http2) sendWhole(body []byte, declared int) {
	length := len(body)
	if length == 0 && declared > 0 && x.isHead() {
		length = declared
	}
	x.writeHead(length)
	if !x.isHead() {
		_ = x.write(body) // if this fails, the stream has been reset
	}
}

func (x *http2) sendStream() {
	defer x.Close()
	x.writeHead(x.response.Length)
	if x.isHead() {
		return
	}
	if !x.response.ChunkIsReady() {
		_ = x.writeBatch(nil) // if this fails, so does the download
	}
	if err := x.download(x.writeBatch); err != nil {
		panic(http.ErrAbortHandler) // this is how net/http is told to reset a stream
	}
}

func (x *http2) writeBatch(batch [][]byte) error {
	// A deadline that passes resets the stream even while it is the function that takes its time.
	defer func() { _ = x.control.SetWriteDeadline(time.Time{}) }()
	for _, chunk := range batch {
		if err := x.write(chunk); err != nil {
			return err
		}
	}
	x.allowWrite()
	return x.control.Flush()
}

func (x *http2) write(data []byte) error {
	for piece := range slices.Chunk(data, batchBytes) {
		x.allowWrite()
		if _, err := x.w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// allowWrite gives the client its timeout anew, so that only a stalled one is dropped.
func (x *http2) allowWrite() {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.gateway.options.ClientTimeout)) // HTTP/2 always has deadlines
}
