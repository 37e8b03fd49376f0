package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

const (
	correlationHeader = "correlation-id"
	// unknownLength is also what both HTTP libraries call the length of a body that gives none.
	unknownLength = workerpool.UnknownLength
)

// protocol is the part of an exchange that HTTP/1 and HTTP/2 each do in their own way.
type protocol interface {
	// headerValues returns the lines of one of the request's headers.
	headerValues(name string) [][]byte
	// newRequest returns a request that has the client's headers and the kind of its body.
	newRequest() *workerpool.Request
	// newUpload returns the source of a streamed body.
	newUpload() *upload
	// abandonUpload is told that the rest of that body will not be read.
	abandonUpload()
	// cancelIfClientLeaves names the call to cancel, in place of the one before.
	cancelIfClientLeaves(call workerpool.Call)
	clientHasLeft() bool

	setStatus(status int, reason []byte)
	addHeader(name, value []byte)
	dropHeader(name string)
	resetHead()
	// sendWhole ends the response. An answer to HEAD may declare a length that its body does not have.
	sendWhole(body []byte, declared int)
	// sendStream sends the response as the function gives it, now or later, and then closes the exchange.
	sendStream()
}

// exchange is one request to a function, and its response. It is the pool's Transport.
type exchange struct {
	// The protocol sets these.
	gateway *Gateway
	via     protocol
	conn    *conn
	began   time.Time
	method  []byte

	id      workerpool.RequestID
	traced  bool // the id is from the client's traceparent
	origin  origin
	version *deploy.Version
	prefix  string // of the client's path, which named the function
	path    string // as the function sees it
	query   []byte

	request  *workerpool.Request
	started  bool // a worker has the request
	upload   *upload
	response workerpool.Response
	hopByHop connectionOptions // of the response
	sent     int
	status   int // as counted, which for a response that was cut off is not what the client was told
}

func (x *exchange) isHead() bool { return string(x.method) == http.MethodHead }

// takesNoBody is true where JavaScript's Request cannot have one.
func (x *exchange) takesNoBody() bool { return string(x.method) == http.MethodGet || x.isHead() }

// header returns the first line of one of the request's headers, or nil.
func (x *exchange) header(name string) []byte {
	if values := x.via.headerValues(name); len(values) > 0 {
		return values[0]
	}
	return nil
}

// identify gives the exchange the id in a traceparent header, or else a new one.
func (x *exchange) identify(traceparent []byte) {
	x.id, x.traced = workerpool.TraceID(traceparent)
	if !x.traced {
		x.id = workerpool.NewRequestID()
	}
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
	to := x.version.Function.Route(string(x.method), x.path)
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

// invoke has the function answer, and sees to the closing of the exchange.
func (x *exchange) invoke(module string) {
	response := &x.response
	response.Transport = x
	err := x.version.Program.Invoke(x.newRequest(module), response)
	for name := range x.hopByHop {
		x.via.dropHeader(name)
	}
	limit := x.gateway.options.MaxResponseBody
	size := max(response.Length, len(response.Bytes))
	switch {
	case err != nil:
		x.refuse(x.explain(err))
	case limit > 0 && int64(size) > limit && !x.isHead():
		response.Reject()
		x.refuse(refusal.ResponseTooLarge(limit))
	case response.Streamed:
		x.via.sendStream()
		return
	default:
		x.via.sendWhole(response.Bytes, response.Declared)
	}
	x.Close()
}

func (x *exchange) newRequest(module string) *workerpool.Request {
	request := x.via.newRequest()
	request.ID = x.id
	request.Traced = x.traced
	request.Client = x.origin.client
	request.Module = module
	request.Method = x.method
	request.Secure = x.origin.secure
	request.Host = x.origin.host
	request.Path = x.path
	request.Query = x.query
	x.request = request
	return request
}

// isMalformedTrace says whether a request's header is a traceparent that the gateway replaces.
func (x *exchange) isMalformedTrace(name []byte) bool {
	return !x.traced && isNamed(name, "traceparent")
}

// Started ties the call to the client's staying, and starts to send it the request's body.
func (x *exchange) Started(call workerpool.Call) {
	x.started = true
	x.via.cancelIfClientLeaves(call)
	if x.request.BodyKind != workerpool.StreamedBody {
		return
	}
	x.upload = x.via.newUpload()
	x.upload.call = call
	x.upload.options = &x.gateway.options
	go x.upload.run()
}

// SetStatus takes the status of the response.
func (x *exchange) SetStatus(status int, reason []byte) {
	x.status = status
	x.via.setStatus(status, reason)
}

// AddHeader takes a header of the function's response.
func (x *exchange) AddHeader(name, value []byte) {
	switch string(name) {
	case "connection":
		x.hopByHop.add(value)
	case "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade", correlationHeader:
		// The connection is the gateway's.
	default:
		x.via.addHeader(name, value)
	}
}

// explain finds the answer for an invocation that failed.
func (x *exchange) explain(err error) *refusal.Refusal {
	_, threw := errors.AsType[workerpool.Thrown](err)
	if !threw && x.upload != nil && x.upload.refusal.Load() != nil {
		return x.upload.refusal.Load()
	}
	if x.started && errors.Is(err, workerpool.ErrCancelled) && x.via.clientHasLeft() {
		return refusal.ClientLeft()
	}
	return refusal.For(err, x.id)
}

// refuse answers in the function's place.
func (x *exchange) refuse(r *refusal.Refusal) {
	recorder := x.gateway.front
	if x.version != nil {
		recorder = x.version.Recorder
	}
	recorder.Refused(x.id, r)

	x.via.resetHead()
	x.SetStatus(r.Status, nil)
	add := func(name, value string) { x.via.addHeader([]byte(name), []byte(value)) }
	add("content-type", "application/json")
	if r.Retry {
		add("retry-after", "1")
	}
	if r.Allow != "" {
		add("allow", r.Allow)
	}
	if r.Challenge != "" {
		add("www-authenticate", r.Challenge)
	}
	x.via.sendWhole(r.Body, unknownLength)
}

// Close ends an exchange that has entered a version.
func (x *exchange) Close() error {
	if x.upload != nil {
		if allRead := x.upload.stop(); !allRead {
			x.via.abandonUpload()
		}
	}
	x.count()
	x.leave()
	return nil
}

func (x *exchange) leave() {
	x.via.cancelIfClientLeaves(workerpool.Call{})
	x.response.Close()
	x.version.Program.Leave()
}

func (x *exchange) count() {
	recorder := x.version.Recorder
	duration := time.Since(x.began)
	recorder.Metrics.End(x.status, duration)
	if recorder.Log.Enabled(context.Background(), slog.LevelDebug) {
		recorder.Log.Debug("request",
			"request", x.id.String(),
			"method", string(x.method),
			"path", x.path,
			"status", x.status,
			"duration_ms", telemetry.Milliseconds(duration))
	}
}
