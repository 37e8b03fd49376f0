package gateway

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/valyala/fasthttp"
)

const (
	maxRequestHead = 32 << 10
	keepAliveTime  = 75 * time.Second
	// oversizedHeader marks a request whose body the server is not to wait for.
	oversizedHeader = "nativesandbox-oversized"
)

func (g *Gateway) newServer() *fasthttp.Server {
	return &fasthttp.Server{
		Handler: g.handle, ErrorHandler: g.handleMalformed, HeaderReceived: g.checkLength, Logger: serverLog{g},
		ReadTimeout: g.options.ClientTimeout, WriteTimeout: g.options.ClientTimeout, IdleTimeout: keepAliveTime,
		ReadBufferSize: maxRequestHead, Concurrency: 1 << 30, // the listener keeps the limit
		StreamRequestBody: true, DisablePreParseMultipartForm: true,
		NoDefaultServerHeader: true, NoDefaultContentType: true, CloseOnShutdown: true, SecureErrorLogMessage: true,
	}
}

// serverLog takes fasthttp's complaints, which are about clients.
type serverLog struct{ *Gateway }

func (l serverLog) Printf(format string, args ...any) {
	l.log.Debug("connection", "error", fmt.Sprintf(format, args...))
}

func (g *Gateway) checkLength(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
	if limit := g.options.MaxRequestBody; limit > 0 && int64(header.ContentLength()) > limit {
		header.SetContentLength(0)
		header.SetConnectionClose()
		header.Del("Expect")
		header.Set(oversizedHeader, "1")
	}
	return fasthttp.RequestConfig{}
}

func (g *Gateway) handleMalformed(ctx *fasthttp.RequestCtx, err error) {
	c, r := connOf(ctx.Conn()), refuse(400, "malformed request")
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		r = refuse(431, "request headers too large")
	} else if c.refused {
		r = tooManyConnections()
	} else if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		r = refuse(408, "request headers timed out")
	}
	c.linger.Store(r.status != 408)
	r.write(ctx)
	g.front.record(newRequestID(), r)
}

func tooManyConnections() *refusal {
	r := overloaded(503, "too many connections", limitConnections)
	r.cause += "; raise the limit with --max-connections"
	return r
}

func (g *Gateway) handle(ctx *fasthttp.RequestCtx) {
	x := &exchange{ctx: ctx, conn: connOf(ctx.Conn())}
	if x.id, x.traced = traceID(ctx.Request.Header.Peek("Traceparent")); !x.traced {
		x.id = newRequestID()
	}
	if r := g.admit(x); r != nil {
		r.write(ctx)
		g.front.record(x.id, r)
	} else {
		x.version.function.metrics.active.Add(1)
		x.route()
	}
	if x.task == nil && hasBody(&ctx.Request.Header) {
		x.closeAfterReply()
	}
	ctx.Response.Header.SetBytesV(correlationHeader, x.id[:])
}

func hasBody(header *fasthttp.RequestHeader) bool {
	return header.ContentLength() > wholeBodyLimit || header.ContentLength() == unknownLength
}

// closeAfterReply is for a request whose body nobody will read.
func (x *exchange) closeAfterReply() {
	x.conn.linger.Store(true)
	x.ctx.SetConnectionClose()
}

// admit applies the gateway's limits, and enters the version that is to answer.
func (g *Gateway) admit(x *exchange) *refusal {
	header := &x.ctx.Request.Header
	if x.conn.refused {
		x.closeAfterReply()
		return tooManyConnections()
	}
	if header.ConnectionClose() && header.Peek(oversizedHeader) != nil {
		x.closeAfterReply()
		return tooLarge(413, "request", g.options.MaxRequestBody)
	}
	if limit := g.options.RateLimit; limit > 0 && !g.window.admit(x.ctx.Time(), limit) {
		return overloaded(429, "rate limit exceeded", limitRate)
	}
	x.origin = g.originOf(x)
	var ok bool
	if x.path, x.query, ok = splitTarget(header.RequestURI()); !ok || !hostChars.holds(x.origin.host) {
		return refuse(400, "malformed request")
	}
	if strings.HasPrefix(x.path, "/_internal") {
		return refuse(404, "not found")
	}
	table := g.routing.Load()
	name, routed := table.target(x.origin.host, x.path)
	if !routed && table.hasHost(x.origin.host) {
		return refuse(404, "route not found")
	}
	if !routed {
		name, _, _ = strings.Cut(x.path[1:], "/")
		if x.path = x.path[1+len(name):]; x.path == "" {
			x.path = "/"
		}
	}
	if x.version = g.enter(name); x.version != nil {
		return nil
	}
	switch {
	case name == "":
		return refuse(404, "no function specified")
	case !manifest.ValidName(name):
		return refuse(400, "invalid function name")
	default:
		return refuse(404, fmt.Sprintf("function '%s' not found or not running", name))
	}
}

// rateWindow counts requests in windows of one second.
type rateWindow struct {
	mu    sync.Mutex
	start time.Time
	count int
}

func (w *rateWindow) admit(now time.Time, limit int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.start) >= time.Second {
		w.start, w.count = now, 0
	}
	w.count++
	return w.count <= limit
}
