package gateway

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
	"github.com/valyala/fasthttp"
)

// exchange is one request to a function, and its response.
type exchange struct {
	ctx     *fasthttp.RequestCtx
	conn    *conn
	id      requestID
	traced  bool // the id is from the client's traceparent
	origin  origin
	version *version
	path    string // as the function sees it
	query   []byte

	task   *jshost.Task
	upload *upload
	length int // of a streamed response, or unknownLength
	sent   int
	whole  bool // the function has given all of its response
	status int  // as counted, where that is not what the client was told
}

// invoke has the function answer, and ends the exchange unless its response is a stream.
func (x *exchange) invoke(entry string) {
	v := x.version
	if !v.takeSlot() {
		x.refuse(noCapacity())
		x.end()
		return
	}
	r, err := x.ask(entry)
	switch limit := v.gateway.options.MaxResponseBody; {
	case err != nil:
		x.refuse(x.explain(err))
	case r.thrown != nil:
		x.whole = true // the task goes on with what it gave to waitUntil
		x.refuse(internalError(500, x.id, string(r.thrown)))
	case limit > 0 && int64(max(r.length, len(r.body))) > limit && !x.ctx.IsHead():
		x.refuse(tooLarge(500, "response", limit))
	case r.streamed:
		x.stream(r.length)
		return
	default:
		x.whole = true
		x.ctx.Response.SetBodyRaw(r.body)
		if len(r.body) == 0 && r.declared > 0 && x.ctx.IsHead() {
			x.ctx.Response.Header.SetContentLength(r.declared)
		}
	}
	if x.upload != nil && !x.upload.stop() {
		x.ctx.SetConnectionClose()
	}
	x.Close()
}

func (x *exchange) ask(entry string) (r response, err error) {
	request := &x.ctx.Request
	var body []byte
	mark, length := byte(bodyNone), request.Header.ContentLength()
	switch {
	case length == 0 || length < unknownLength:
	case x.ctx.IsGet() || x.ctx.IsHead(): // a Request cannot have a body with these
		x.closeAfterReply()
	case length != unknownLength && length <= wholeBodyLimit:
		mark, body = bodyWhole, request.Body()
	default:
		mark = bodyStreamed
	}
	x.conn.head = x.appendHead(append(x.conn.head[:0], mark), entry)
	if x.task, err = x.version.start(x.conn.head, body, mark != bodyStreamed); err != nil {
		return r, err
	}
	x.task.LimitMessages(maxResponseMessage)
	x.conn.serve(x.task)
	if mark == bodyStreamed {
		x.upload = &upload{socket: x.ctx.Conn(), task: x.task, length: length, body: x.ctx.RequestBodyStream(), options: &x.version.gateway.options}
		go x.upload.run()
	}
	message, err := x.task.Receive()
	if err != nil {
		return r, err
	}
	return parseResponse(message, &x.ctx.Response.Header)
}

func (x *exchange) appendHead(out []byte, entry string) []byte {
	header := &x.ctx.Request.Header
	out = append(append(append(out, x.id[:]...), header.Method()...), "\nhttp"...)
	if x.origin.secure {
		out = append(out, 's')
	}
	out = append(append(out, "://"...), x.origin.host...)
	out = append(appendQuery(append(out, x.path...), x.query), '\n')
	out = append(append(out, x.origin.client...), '\n')
	out = append(out, entry...)
	var hopByHop connectionOptions
	for _, value := range header.PeekAll(fasthttp.HeaderConnection) {
		hopByHop.add(value)
	}
	for name, value := range header.AllInOrder() {
		if hopByHop.hides(name) || !x.traced && isNamed(name, "traceparent") {
			continue
		}
		out = appendByteString(append(appendByteString(append(out, '\n'), name), '\n'), value)
	}
	if !x.traced {
		out = append(append(append(out, "\ntraceparent\n00-"...), x.id[:]...), '-')
		out = append(append(out, x.id[16:]...), "-00"...)
	}
	return out
}

// explain finds the answer for a task that failed.
func (x *exchange) explain(err error) *refusal {
	if x.upload != nil && x.upload.refusal.Load() != nil {
		return x.upload.refusal.Load()
	}
	if x.task != nil && errors.Is(err, wire.ErrClosed) && x.conn.isGone() {
		return refuse(statusClientLeft, "the client left")
	}
	return refusalFor(err, x.id)
}

// refuse answers in the function's place.
func (x *exchange) refuse(r *refusal) {
	x.ctx.Response.Header.Reset()
	x.ctx.Response.Header.SetNoDefaultContentType(true)
	r.write(x.ctx)
	x.version.function.record(x.id, r)
}

// Close releases the task, once that has finished what it still had to do after its response.
func (x *exchange) Close() error {
	v, task, id := x.version, x.task, x.id
	x.conn.serve(nil)
	if x.upload != nil {
		x.upload.stop()
	}
	x.count()
	if x.whole && !task.Ready() {
		go v.awaitEnd(task, id)
	} else if x.whole {
		v.awaitEnd(task, id)
	} else {
		if task != nil {
			task.Close()
		}
		v.freeSlot()
		v.leave()
	}
	return nil
}

// end ends an exchange that never had a slot.
func (x *exchange) end() {
	x.count()
	x.version.leave()
}

func (x *exchange) count() {
	f, status, duration := x.version.function, x.status, time.Since(x.ctx.Time())
	if status == 0 {
		status = x.ctx.Response.StatusCode()
	}
	f.metrics.active.Add(-1)
	f.metrics.observe(status, duration)
	if f.log.Enabled(context.Background(), slog.LevelDebug) {
		f.log.Debug("request", "request", x.id.String(), "method", string(x.ctx.Method()), "path", x.path, "status", status, "duration_ms", milliseconds(duration))
	}
}

func (v *version) awaitEnd(task *jshost.Task, id requestID) {
	_, err := task.Receive()
	if failure, ok := errors.AsType[*jshost.Failure](err); ok {
		r := refusalFor(failure, id)
		r.cause = "after the response: " + r.cause
		v.function.record(id, r)
	}
	task.Close()
	v.freeSlot()
	v.leave()
}

func milliseconds(duration time.Duration) float64 { return float64(duration.Microseconds()) / 1000 }
