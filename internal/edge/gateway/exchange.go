package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"github.com/valyala/fasthttp"
)

const (
	correlationHeader = "correlation-id"
	// unknownLength is also what fasthttp calls the length of a chunked body.
	unknownLength = workerpool.UnknownLength
)

// exchange is one request to a function, and its response. It is the pool's Transport.
type exchange struct {
	gateway *Gateway
	ctx     *fasthttp.RequestCtx
	conn    *conn
	id      workerpool.RequestID
	traced  bool // the id is from the client's traceparent
	origin  origin
	version *deploy.Version
	prefix  string // of the client's path, which named the function
	path    string // as the function sees it
	query   []byte

	started  bool // a worker has the request
	upload   *upload
	response workerpool.Response
	hopByHop connectionOptions // of the response
	sent     int
	status   int // as counted, where that is not what the client was told
}

// answer answers by the function's own routes: with a module, a file or a refusal.
func (x *exchange) answer() {
	x.version.Recorder.Metrics.Begin()
	if r := x.authenticate(); r != nil {
		x.refuse(r)
		x.Close()
		return
	}
	if site := x.version.Function.Site; site != nil && site.Takes(x.assetRequest()) {
		x.sendAsset(site.Answer(x.assetRequest()))
		x.Close()
		return
	}
	to := x.version.Function.Route(string(x.ctx.Method()), x.path)
	switch {
	case to.Status != 0:
		r := refusal.New(to.Status, to.Message)
		r.Allow = strings.Join(to.Allow, ", ")
		x.refuse(r)
		x.Close()
	case to.Asset != "":
		x.sendAsset(x.version.Function.File(to.Asset).Answer(x.assetRequest()))
		x.Close()
	default:
		x.invoke(to.Module)
	}
}

// invoke has the function answer, and closes the exchange unless its response is a stream.
func (x *exchange) invoke(module string) {
	response := &x.response
	response.Transport = x
	err := x.version.Program.Invoke(x.newRequest(module), response)
	for name := range x.hopByHop {
		x.ctx.Response.Header.Del(name)
	}
	limit := x.gateway.options.MaxResponseBody
	size := max(response.Length, len(response.Bytes))
	switch {
	case err != nil:
		x.refuse(x.explain(err))
	case limit > 0 && int64(size) > limit && !x.ctx.IsHead():
		response.Reject()
		x.refuse(refusal.ResponseTooLarge(limit))
	case response.Streamed:
		x.stream()
		return
	default:
		x.ctx.Response.SetBodyRaw(response.Bytes)
		if len(response.Bytes) == 0 && response.Declared > 0 && x.ctx.IsHead() {
			x.ctx.Response.Header.SetContentLength(response.Declared)
		}
	}
	if x.upload != nil {
		if allRead := x.upload.stop(); !allRead {
			x.ctx.SetConnectionClose()
		}
	}
	x.Close()
}

// newRequest fills in the connection's request, which is used again so that none is allocated.
func (x *exchange) newRequest(module string) *workerpool.Request {
	header := &x.ctx.Request.Header
	request := &x.conn.request
	request.Reset()
	request.ID = x.id
	request.Traced = x.traced
	request.Client = x.origin.client
	request.Module = module
	request.Method = header.Method()
	request.Secure = x.origin.secure
	request.Host = x.origin.host
	request.Path = x.path
	request.Query = x.query

	length := header.ContentLength()
	switch {
	case length == 0 || length < unknownLength:
		request.BodyKind = workerpool.NoBody
	case x.ctx.IsGet() || x.ctx.IsHead(): // JavaScript's Request cannot have a body with these
		request.BodyKind = workerpool.NoBody
		x.closeAfterReply()
	case length != unknownLength && length <= wholeBodyLimit:
		request.BodyKind = workerpool.WholeBody
		request.Body = x.ctx.Request.Body()
	default:
		request.BodyKind = workerpool.StreamedBody
	}

	var hopByHop connectionOptions
	for _, value := range header.PeekAll(fasthttp.HeaderConnection) {
		hopByHop.add(value)
	}
	for name, value := range header.AllInOrder() {
		malformedTrace := !x.traced && isNamed(name, "traceparent")
		if !malformedTrace && !hopByHop.hides(name) {
			request.AddHeader(name, value)
		}
	}
	return request
}

// Started ties the call to the client's staying, and starts to send it the request's body.
func (x *exchange) Started(call workerpool.Call) {
	x.started = true
	x.conn.cancelOnHangUp(call)
	if x.conn.request.BodyKind != workerpool.StreamedBody {
		return
	}
	x.upload = &upload{
		socket:  x.ctx.Conn(),
		call:    call,
		length:  x.ctx.Request.Header.ContentLength(),
		body:    x.ctx.RequestBodyStream(),
		options: &x.gateway.options,
	}
	go x.upload.run()
}

// SetStatus takes the status of the function's response.
func (x *exchange) SetStatus(status int, reason []byte) {
	x.ctx.Response.Header.SetStatusCode(status)
	if len(reason) > 0 {
		x.ctx.Response.Header.SetStatusMessage(reason)
	}
}

// AddHeader takes a header of the function's response.
func (x *exchange) AddHeader(name, value []byte) {
	switch string(name) {
	case "connection":
		x.hopByHop.add(value)
	case "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade", correlationHeader:
		// The connection is the gateway's.
	default:
		x.ctx.Response.Header.AddBytesKV(name, value)
	}
}

// explain finds the answer for an invocation that failed.
func (x *exchange) explain(err error) *refusal.Refusal {
	_, threw := errors.AsType[workerpool.Thrown](err)
	if !threw && x.upload != nil && x.upload.refusal.Load() != nil {
		return x.upload.refusal.Load()
	}
	if x.started && errors.Is(err, workerpool.ErrCancelled) && x.conn.isGone() {
		return refusal.ClientLeft()
	}
	return refusal.For(err, x.id)
}

// refuse answers in the function's place.
func (x *exchange) refuse(r *refusal.Refusal) {
	x.ctx.Response.Header.Reset()
	x.ctx.Response.Header.SetNoDefaultContentType(true)
	writeRefusal(x.ctx, r)
	x.version.Recorder.Refused(x.id, r)
}

// Close ends the exchange. After a streamed response, it is the server that calls it.
func (x *exchange) Close() error {
	x.conn.cancelOnHangUp(workerpool.Call{})
	if x.upload != nil {
		x.upload.stop()
	}
	x.count()
	x.response.Close()
	x.version.Program.Leave()
	return nil
}

func (x *exchange) count() {
	recorder := x.version.Recorder
	duration := time.Since(x.ctx.Time())
	status := cmp.Or(x.status, x.ctx.Response.StatusCode())
	recorder.Metrics.End(status, duration)
	if recorder.Log.Enabled(context.Background(), slog.LevelDebug) {
		recorder.Log.Debug("request",
			"request", x.id.String(),
			"method", string(x.ctx.Method()),
			"path", x.path,
			"status", status,
			"duration_ms", telemetry.Milliseconds(duration))
	}
}
