// Package gateway serves functions over HTTP/1.1, HTTP/2 and WebSocket. It is the transport, and the only package
// that knows fasthttp: it has connections, bodies and the limits on them. It asks package routing which
// function a request is for, package deploy for that function's version, and the worker pool for the answer.
//
//	g, err := gateway.New(options)
//	err = g.Functions.Add(deploy.Source{Path: "hello.ts"})
//	err = g.Restore()
//	go g.Serve(listener, nil)
//	go http.Serve(adminListener, g.Admin())
//	g.Shutdown(ctx)
package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/admin"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/routing"
	"github.com/nativesandbox/nativesandbox/internal/edge/store"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/valyala/fasthttp"
)

// Gateway is a set of functions, and the server in front of them.
type Gateway struct {
	Functions *deploy.Registry
	Router    *routing.Router

	options Options
	log     *slog.Logger
	server  *fasthttp.Server
	http2   *http2Server
	hangups *hangups
	started time.Time

	running    context.Context // ends as Shutdown begins
	stop       context.CancelFunc
	background sync.WaitGroup // what lasts until then

	front                 *telemetry.Recorder // for requests that reach no function
	window                rateWindow
	connections, refusing atomic.Int64
}

// New returns a gateway with no functions. End it with Shutdown.
func New(options Options) (*Gateway, error) {
	if options.Store == nil {
		folder, err := store.OpenFolder(options.Dir)
		if err != nil {
			return nil, fmt.Errorf("opening the store of deployed functions: %w", err)
		}
		options.Store = folder
	}
	hangups, err := watchHangups()
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		Functions: deploy.New(options.Options),
		Router:    routing.New(options.Store),
		options:   options,
		log:       options.Log,
		hangups:   hangups,
		started:   time.Now(),
		front:     telemetry.NewRecorder(options.Log, false),
	}
	g.running, g.stop = context.WithCancel(context.Background())
	g.http2 = g.startHTTP2()
	g.server = g.newServer()
	return g, nil
}

// Admin returns the admin API.
func (g *Gateway) Admin() http.Handler {
	api := &admin.API{
		Functions:      g.Functions,
		Router:         g.Router,
		Log:            g.log,
		Keys:           []string{g.options.APIKey, g.options.LocalKey},
		MaxBundleBytes: g.options.MaxBundleBytes,
		V8Version:      g.options.V8Version,
		Started:        g.started,
		Connections:    g.connections.Load,
		Front:          g.front,
	}
	return api.Handler()
}

// Serve answers requests on a TCP or Unix listener until Shutdown. secure may be nil.
func (g *Gateway) Serve(plain net.Listener, secure *tls.Config) error {
	var l net.Listener = &listener{
		Listener: plain,
		limit:    int64(g.options.MaxConnections),
		open:     &g.connections,
		refusing: &g.refusing,
		hangups:  g.hangups,
		proxies:  g.options.TrustedProxies,
		log:      g.log,
	}
	if secure != nil {
		secure = secure.Clone()
		secure.NextProtos = []string{http2Name, "http/1.1"}
		l = tls.NewListener(l, secure)
	}
	return g.server.Serve(l)
}

// Shutdown stops taking requests and lets those in progress finish, with the work that
// they left to waitUntil, until ctx ends. It returns once every worker has ended.
func (g *Gateway) Shutdown(ctx context.Context) {
	cancelKill := context.AfterFunc(ctx, g.Functions.Kill)
	defer cancelKill()
	g.stop()
	g.http2.shutdown(ctx)
	err := g.server.ShutdownWithContext(ctx)
	if err != nil && ctx.Err() != nil {
		g.log.Warn("cutting off the requests that are left; --graceful-exit-timeout gives them longer",
			"connections", g.connections.Load())
	}
	g.background.Wait()
	g.Functions.Close()
	g.hangups.close()
	g.options.Store.Close()
}
