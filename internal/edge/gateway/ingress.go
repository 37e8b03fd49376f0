package gateway

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/edge/routing"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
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
		Handler:                      g.handle,
		ErrorHandler:                 g.handleMalformed,
		HeaderReceived:               g.checkLength,
		Logger:                       serverLog{g},
		ReadTimeout:                  g.options.ClientTimeout,
		WriteTimeout:                 g.options.ClientTimeout,
		IdleTimeout:                  keepAliveTime,
		ReadBufferSize:               maxRequestHead,
		Concurrency:                  1 << 30, // the listener keeps the limit
		StreamRequestBody:            true,
		DisablePreParseMultipartForm: true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		CloseOnShutdown:              true,
		SecureErrorLogMessage:        true,
	}
}

// serverLog takes fasthttp's complaints, which are about clients.
type serverLog struct{ *Gateway }

func (l serverLog) Printf(format string, args ...any) {
	l.log.Debug("connection", "error", fmt.Sprintf(format, args...))
}

func (g *Gateway) checkLength(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
	limit := g.options.MaxRequestBody
	if limit > 0 && int64(header.ContentLength()) > limit {
		header.SetContentLength(0)
		header.SetConnectionClose()
		header.Del("Expect")
		header.Set(oversizedHeader, "1")
	}
	return fasthttp.RequestConfig{}
}

func (g *Gateway) handleMalformed(ctx *fasthttp.RequestCtx, err error) {
	c := connOf(ctx.Conn())
	_, tooLong := errors.AsType[*fasthttp.ErrSmallBuffer](err)
	netErr, isNetErr := errors.AsType[net.Error](err)
	var r *refusal.Refusal
	switch {
	case tooLong:
		r = refusal.New(431, "request headers too large")
	case c.refused:
		r = tooManyConnections()
	case isNetErr && netErr.Timeout():
		r = refusal.New(408, "request headers timed out")
	default:
		r = refusal.New(400, "malformed request")
	}
	c.linger.Store(r.Status != 408)
	writeRefusal(ctx, r)
	g.front.Refused(workerpool.NewRequestID(), r)
}

func tooManyConnections() *refusal.Refusal {
	r := refusal.Overloaded(503, "too many connections", refusal.LimitConnections)
	r.Cause += "; raise the limit with --max-connections"
	return r
}

func writeRefusal(ctx *fasthttp.RequestCtx, r *refusal.Refusal) {
	ctx.SetStatusCode(r.Status)
	ctx.SetContentType("application/json")
	if r.Retry {
		ctx.Response.Header.Set("retry-after", "1")
	}
	if r.Allow != "" {
		ctx.Response.Header.Set("allow", r.Allow)
	}
	if r.Challenge != "" {
		ctx.Response.Header.Set("www-authenticate", r.Challenge)
	}
	ctx.SetBody(r.Body)
}

func (g *Gateway) handle(ctx *fasthttp.RequestCtx) {
	x := &exchange{gateway: g, ctx: ctx, conn: connOf(ctx.Conn())}
	x.id, x.traced = workerpool.TraceID(ctx.Request.Header.Peek("Traceparent"))
	if !x.traced {
		x.id = workerpool.NewRequestID()
	}
	if r := g.admit(x); r != nil {
		writeRefusal(ctx, r)
		g.front.Refused(x.id, r)
	} else {
		x.answer()
	}
	if !x.started && hasBody(&ctx.Request.Header) {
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
func (g *Gateway) admit(x *exchange) *refusal.Refusal {
	header := &x.ctx.Request.Header
	if x.conn.refused {
		x.closeAfterReply()
		return tooManyConnections()
	}
	if header.ConnectionClose() && header.Peek(oversizedHeader) != nil {
		x.closeAfterReply()
		return refusal.RequestTooLarge(g.options.MaxRequestBody)
	}
	if !g.window.admit(x.ctx.Time(), g.options.RateLimit) {
		return refusal.Overloaded(429, "rate limit exceeded", refusal.LimitRate)
	}
	x.origin = g.originOf(x)
	path, query, ok := routing.SplitTarget(header.RequestURI())
	if !ok || !routing.ValidHost(x.origin.host) {
		return refusal.New(400, "malformed request")
	}
	x.path, x.query = path, query
	var refused *refusal.Refusal
	x.version, refused = g.enterSite(x.origin.host)
	if x.version != nil || refused != nil {
		return refused
	}
	name, innerPath, refused := g.Router.Resolve(x.origin.host, path)
	if refused != nil {
		return refused
	}
	x.prefix = strings.TrimSuffix(path, innerPath)
	x.path = innerPath
	x.version, refused = g.enter(name)
	return refused
}

func (g *Gateway) enter(name string) (*deploy.Version, *refusal.Refusal) {
	version, err := g.Functions.Enter(name)
	if err == nil {
		return version, nil
	}
	if errors.Is(err, deploy.ErrNotFound) {
		return nil, routing.NoSuchFunction(name)
	}
	r := refusal.New(503, "the function cannot be read from the store")
	r.Retry = true
	r.Cause = fmt.Sprintf("reading the function '%s': %v", name, err)
	return nil, r
}

// rateWindow counts requests in windows of one second.
type rateWindow struct {
	mu    sync.Mutex
	start time.Time
	count int
}

// admit counts a request, and says whether it is within the limit, of which 0 is none.
func (w *rateWindow) admit(now time.Time, limit int) bool {
	if limit == 0 {
		return true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if now.Sub(w.start) >= time.Second {
		w.start = now
		w.count = 0
	}
	w.count++
	return w.count <= limit
}
