package envd

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"syscall"
	"time"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/lookup"
)

const (
	maxAnswerHeaderBytes = 128 << 10
	maxIdleConnections   = 512
	maxIdleToOnePort     = 16
	idleConnectionTime   = 30 * time.Second
)

type portKey struct{}

// routePort passes a request, or a WebSocket, to a port on the sandbox's own loopback.
func (h *Handler) routePort(w http.ResponseWriter, r *http.Request, sb lookup.Sandbox, port int) error {
	isOpen := sb.PublicTraffic && port != interpreterPort // that one runs any code
	if !isOpen && !isAmong(r.Header.Get(trafficTokenHeader), sb.TrafficTokens) {
		const problem = "this port needs the sandbox's traffic access token, and %s is missing or wrong"
		return failf(connect.CodePermissionDenied, problem, trafficTokenHeader)
	}
	if port == interpreterPort {
		return h.enter(r, sb, h.budgets.calls, func(r *http.Request) error {
			h.code.ServeHTTP(w, r)
			return nil
		})
	}
	return h.enter(r, sb, h.budgets.traffic, func(r *http.Request) error {
		h.ports.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), portKey{}, port)))
		return nil
	})
}

func destinationOf(ctx context.Context) address {
	return address{id: visitOf(ctx).ID, port: ctx.Value(portKey{}).(int)}
}

func (h *Handler) newProxy() http.Handler {
	return &httputil.ReverseProxy{
		Rewrite:       rewriteForSandbox,
		FlushInterval: -1,
		ErrorHandler:  answerProxyError,
		ErrorLog:      slog.NewLogLogger(h.log.Handler(), slog.LevelDebug), // a sandbox can cause these at will
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				sb := visitOf(ctx)
				return h.service.Dial(ctx, sb.Who, sb.Target, destinationOf(ctx).port)
			},
			DisableCompression:     true,
			MaxResponseHeaderBytes: maxAnswerHeaderBytes,
			MaxIdleConns:           maxIdleConnections,
			MaxIdleConnsPerHost:    maxIdleToOnePort,
			IdleConnTimeout:        idleConnectionTime,
		},
	}
}

// rewriteForSandbox keeps the request as the client sent it, without what was meant for this server.
func rewriteForSandbox(r *httputil.ProxyRequest) {
	to := destinationOf(r.In.Context())
	r.Out.URL.Scheme = "http"
	// This name is never looked up. It keeps apart the idle connections of each sandbox and port.
	r.Out.URL.Host = net.JoinHostPort(to.id, strconv.Itoa(to.port))
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	r.SetXForwarded()
	for _, name := range []string{idHeader, portHeader, trafficTokenHeader} {
		r.Out.Header.Del(name)
	}
	// The program at the port may have a header of this name too.
	if isAmong(r.In.Header.Get(accessTokenHeader), visitOf(r.In.Context()).AccessTokens) {
		r.Out.Header.Del(accessTokenHeader)
	}
}

func answerProxyError(w http.ResponseWriter, r *http.Request, err error) {
	message := "The sandbox is running but its port gave no HTTP answer"
	switch {
	case errors.Is(context.Cause(r.Context()), errHalted), isAny(err, gone):
		message = errHalted.Error()
	case errors.Is(err, syscall.ECONNREFUSED):
		message = "The sandbox is running but port is not open"
	}
	answerUnreachable(w, destinationOf(r.Context()), message)
}
