package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/loopback"
	"github.com/nativesandbox/nativesandbox/internal/egress"
)

// idleTimeout is above that of most clients, so that it is they who close a connection that is kept alive.
const idleTimeout = 10 * time.Minute

// mustTerminate is true only of HTTPS to a host that a secret is bound to. All else stays between its two ends.
func (r *relay) mustTerminate(o *outbound, first opening) bool {
	return first.isHTTPS && (first.host == "" || first.host == o.host) && r.rules.Load().binds(o.host, o.port)
}

// terminate stands in for the host, and sends each request on through the guard, which puts the secrets in.
func (r *relay) terminate(o *outbound, first opening) {
	if !r.admit(o, func() { o.terminated = true }) {
		return
	}
	certificate, err := egress.Issue(r.rules.Load().authority, o.host)
	if err != nil {
		o.cut()
		return
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{certificate}, NextProtos: []string{"http/1.1", "http/1.0"},
		SessionTicketsDisabled: true,
	}
	server := &http.Server{
		Handler:           cuttingShort(o, r.handlerFor(o.host, o.port)),
		ReadHeaderTimeout: idleTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxOpeningBytes,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	_ = server.Serve(listenerOf(tls.Server(orderly{first.before(o.client)}, config)))
}

// cuttingShort resets an HTTP/1.0 client whose response breaks off. It has no chunks, so a close would say "whole".
func cuttingShort(o *outbound, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		isWhole := false
		defer func() {
			if !isWhole && !request.ProtoAtLeast(1, 1) {
				o.cut()
			}
		}()
		next.ServeHTTP(w, request) // the proxy panics to abort
		isWhole = true
	})
}

// orderly is a client that still gets what it was sent when the server closes it.
type orderly struct{ replayed }

func (o orderly) Close() error {
	loopback.ResetOnClose(o, false)
	return o.replayed.Close()
}

func (r *relay) handlerFor(host string, port uint16) http.Handler {
	origin := host
	if port != httpsPort {
		origin = net.JoinHostPort(host, strconv.Itoa(int(port)))
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme = "https"
			request.Out.URL.Host = origin
			request.Out.URL.RawQuery = request.In.URL.RawQuery // the proxy drops what it cannot parse
			request.Out.Host = origin
		},
		Transport:     currentGuard{r},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  r.explain,
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		namesAnother := request.Host != "" && hostOf(request) != host
		if namesAnother || request.Method == http.MethodConnect || request.URL.Opaque != "" {
			r.blocked.Add(1)
			http.Error(w, "nativesandbox: this connection is only for "+host, http.StatusMisdirectedRequest)
			return
		}
		_ = http.NewResponseController(w).EnableFullDuplex() // the host may answer before it has the whole body
		w.Header()["Content-Type"] = nil                     // none is guessed if the host sends none
		proxy.ServeHTTP(w, request)
	})
}

// explain says why the host was not reached, but not its address, which may be a private one.
func (r *relay) explain(w http.ResponseWriter, _ *http.Request, err error) {
	if _, isBlocked := errors.AsType[*egress.BlockedError](err); isBlocked {
		r.blocked.Add(1)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = failure.Err
	}
	http.Error(w, "nativesandbox: "+err.Error(), http.StatusBadGateway)
}

// currentGuard sends each request under the rules of its moment.
type currentGuard struct{ relay *relay }

func (c currentGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	return c.relay.rules.Load().guard.RoundTrip(request.WithContext(untraced{request.Context()}))
}

// untraced hides the hook by which the proxy would pass on 1xx responses, whose headers the guard never sees.
type untraced struct{ context.Context }

func (untraced) Value(any) any { return nil }

// oneConnection is a listener that has one connection, and closes when that does.
type oneConnection struct {
	net.Conn
	next    chan net.Conn
	closing sync.Once
}

func listenerOf(conn net.Conn) net.Listener {
	one := &oneConnection{Conn: conn, next: make(chan net.Conn, 1)}
	one.next <- one
	return one
}

func (o *oneConnection) Addr() net.Addr { return o.LocalAddr() }

func (o *oneConnection) Accept() (net.Conn, error) {
	if conn, open := <-o.next; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (o *oneConnection) Close() error {
	defer o.closing.Do(func() { close(o.next) })
	return o.Conn.Close()
}
