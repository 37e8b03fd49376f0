package gateway

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"github.com/valyala/fasthttp"
)

const (
	// oversizedHeader marks a request whose body the server is not to wait for.
	oversizedHeader = "nativesandbox-oversized"
	// wholeBodyLimit is how much of a body fasthttp reads before it calls the handler.
	wholeBodyLimit = 8 << 10
)

// newServer returns the server that takes every connection. It passes on those that ask for HTTP/2.
func (g *Gateway) newServer() *fasthttp.Server {
	server := &fasthttp.Server{
		Handler:                      g.handleHTTP1,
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
	server.NextProto(http2Name, g.http2.serveConn)
	return server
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

// http1 is an exchange over HTTP/1.1 or 1.0.
type http1 struct {
	exchange
	ctx *fasthttp.RequestCtx
}

func (g *Gateway) newHTTP1(ctx *fasthttp.RequestCtx) *http1 {
	x := &http1{ctx: ctx}
	x.gateway = g
	x.via = x
	x.conn = connOf(ctx.Conn())
	x.began = ctx.Time()
	x.method = ctx.Method()
	x.identify(ctx.Request.Header.Peek("Traceparent"))
	return x
}

func (g *Gateway) handleMalformed(ctx *fasthttp.RequestCtx, err error) {
	x := g.newHTTP1(ctx)
	_, tooLong := errors.AsType[*fasthttp.ErrSmallBuffer](err)
	netErr, isNetErr := errors.AsType[net.Error](err)
	var r *refusal.Refusal
	switch {
	case tooLong:
		r = headTooLarge()
	case x.conn.refused:
		r = tooManyConnections()
	case isNetErr && netErr.Timeout():
		r = refusal.New(408, "request headers timed out")
	default:
		r = malformed()
	}
	x.conn.linger.Store(r.Status != 408)
	x.refuse(r)
}

func (g *Gateway) handleHTTP1(ctx *fasthttp.RequestCtx) {
	x := g.newHTTP1(ctx)
	header := &ctx.Request.Header
	switch {
	case x.conn.refused:
		x.refuse(tooManyConnections())
		x.closeAfterReply()
	case header.ConnectionClose() && header.Peek(oversizedHeader) != nil:
		x.refuse(refusal.RequestTooLarge(g.options.MaxRequestBody))
		x.closeAfterReply()
	default:
		x.serve(header.Host(), header.RequestURI(), ctx.IsTLS())
	}
	hasUnreadBody := header.ContentLength() > wholeBodyLimit || header.ContentLength() == unknownLength
	if !x.started && hasUnreadBody {
		x.closeAfterReply()
	}
	ctx.Response.Header.SetBytesV(correlationHeader, x.id[:])
}

// closeAfterReply is for a request whose body nobody will read.
func (x *http1) closeAfterReply() {
	x.conn.linger.Store(true)
	x.ctx.SetConnectionClose()
}

func (x *http1) headerValues(name string) [][]byte { return x.ctx.Request.Header.PeekAll(name) }

// newRequest fills in the connection's request, which is used again so that none is allocated.
func (x *http1) newRequest() *workerpool.Request {
	header := &x.ctx.Request.Header
	request := &x.conn.request
	request.Reset()
	length := header.ContentLength()
	switch {
	case length == 0 || length < unknownLength:
		request.BodyKind = workerpool.NoBody
	case x.takesNoBody():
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
		if isNamed(name, "upgrade") && isNamed(value, "websocket") && x.ctx.IsGet() {
			request.BodyKind = workerpool.SocketBody
		}
		if !x.isMalformedTrace(name) && !hopByHop.hides(name) {
			request.AddHeader(name, value)
		}
	}
	return request
}

func (x *http1) newUpload() *upload {
	return &upload{socket: x.ctx.Conn(), body: x.ctx.RequestBodyStream(), length: x.ctx.Request.Header.ContentLength()}
}

func (x *http1) abandonUpload() {
	// The server may try to read past what is left.
	_ = x.conn.SetReadDeadline(time.Now().Add(lingerTime))
	x.closeAfterReply()
}

func (x *http1) cancelIfClientLeaves(call workerpool.Call) { x.conn.cancelOnHangUp(call) }

func (x *http1) clientHasLeft() bool { return x.conn.isGone() }

func (x *http1) setStatus(status int, reason []byte) {
	x.ctx.Response.Header.SetStatusCode(status)
	if len(reason) > 0 {
		x.ctx.Response.Header.SetStatusMessage(reason)
	}
}

func (x *http1) addHeader(name, value []byte) { x.ctx.Response.Header.AddBytesKV(name, value) }

func (x *http1) dropHeader(name string) { x.ctx.Response.Header.Del(name) }

func (x *http1) resetHead() {
	x.ctx.Response.Header.Reset()
	x.ctx.Response.Header.SetNoDefaultContentType(true)
}

func (x *http1) sendWhole(body []byte, declared int) {
	x.ctx.Response.SetBodyRaw(body)
	if len(body) == 0 && declared > 0 && x.isHead() {
		x.ctx.Response.Header.SetContentLength(declared)
	}
}
