// Package gateway serves functions over HTTP, each from a pool of isolates in a
// worker of its own, and has the admin API that deploys them:
//
//	g, err := gateway.New(options)
//	err = g.Add(gateway.Source{Path: "hello.ts"})
//	err = g.Restore()
//	go g.Serve(listener, nil)
//	go http.Serve(adminListener, g.Admin())
//	g.Shutdown(ctx)
//
// A name stands for a function, which keeps its log and metrics for as long as it is
// deployed. Each deploy makes a version, and a version in use has an instance: a worker.
package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// Gateway is a set of functions, and the server in front of them.
type Gateway struct {
	options Options
	log     *slog.Logger
	ctx     context.Context
	kill    context.CancelFunc // ends every worker
	store   store
	workers *workers
	server  *fasthttp.Server
	hangups *hangups
	started time.Time

	front                 *function // takes the blame for requests that reach no function
	window                rateWindow
	connections, refusing atomic.Int64
	routing               atomic.Pointer[routing]
	functions             atomic.Pointer[map[string]*function] // replaced, never changed

	mu       sync.Mutex // for changing functions and routing
	changing map[string]chan struct{}
	closed   bool
}

// function is what outlasts a deploy.
type function struct {
	current atomic.Pointer[version]
	log     *functionLog
	metrics metrics
}

// record logs and counts a refusal, unless it is an everyday one such as a 404.
func (f *function) record(id requestID, r *refusal) {
	if r.limit != "" {
		f.metrics.countLimit(r.limit)
	}
	if r.limit != "" || r.status >= 500 || r.status == 408 {
		f.log.failure(id, r)
	}
}

// New returns a gateway with no functions. End it with Shutdown.
func New(options Options) (*Gateway, error) {
	g := &Gateway{options: options, log: options.Log, started: time.Now(), changing: map[string]chan struct{}{}}
	var err error
	if g.store, err = openStore(options.Dir); err != nil {
		return nil, fmt.Errorf("opening the store of deployed functions: %w", err)
	}
	if g.hangups, err = watchHangups(); err != nil {
		return nil, err
	}
	g.ctx, g.kill = context.WithCancel(context.Background())
	g.front = &function{log: newFunctionLog(g.log, false)}
	g.functions.Store(&map[string]*function{})
	g.server = g.newServer()
	usual, _ := g.shapeFor(options.Limits, options.Pool.Max)
	g.workers = &workers{ctx: g.ctx, start: options.StartWorker, log: g.log, usual: usual, keepSpare: options.Pool.KeepSpare, spares: map[Shape]*worker{}}
	g.workers.restock(usual) // it starts while the first function is being bundled
	go g.tend()
	return g, nil
}

// Serve answers requests on a TCP or Unix listener until Shutdown. secure may be nil.
func (g *Gateway) Serve(plain net.Listener, secure *tls.Config) error {
	var l net.Listener = &listener{
		Listener: plain, limit: int64(g.options.MaxConnections),
		open: &g.connections, refusing: &g.refusing, hangups: g.hangups, proxies: g.options.TrustedProxies, log: g.log,
	}
	if secure != nil {
		l = tls.NewListener(l, secure)
	}
	return g.server.Serve(l)
}

// Shutdown stops taking requests and lets those in progress finish, with the work that
// they left to waitUntil, until ctx ends. It returns once every worker has ended.
func (g *Gateway) Shutdown(ctx context.Context) {
	defer context.AfterFunc(ctx, g.kill)()
	if g.server.ShutdownWithContext(ctx) != nil && ctx.Err() != nil {
		g.log.Warn("cutting off the requests that are left; --graceful-exit-timeout gives them longer", "connections", g.connections.Load())
	}
	g.mu.Lock()
	g.closed = true
	versions := g.versions()
	g.functions.Store(&map[string]*function{})
	g.mu.Unlock()
	for _, v := range versions {
		v.retire()
	}
	g.workers.close()
	g.kill()
	g.hangups.close()
}

// enter returns the version that serves a name, entered, or nil.
func (g *Gateway) enter(name string) *version {
	for {
		// A version is retired only after it has been replaced or removed here.
		v := g.version(name)
		if v == nil || v.broken != nil {
			return nil
		}
		if v.enter() {
			return v
		}
	}
}

func (g *Gateway) version(name string) *version {
	if f := (*g.functions.Load())[name]; f != nil {
		return f.current.Load()
	}
	return nil
}

// versions returns each function's current version, by name.
func (g *Gateway) versions() (versions []*version) {
	functions := *g.functions.Load()
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		versions = append(versions, functions[name].current.Load())
	}
	return versions
}

// lock keeps other deploys of a name out until the returned function is called.
func (g *Gateway) lock(name string) (unlock func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.changing[name] != nil {
		other := g.changing[name]
		g.mu.Unlock()
		<-other
		g.mu.Lock()
	}
	done := make(chan struct{})
	g.changing[name] = done
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.changing, name)
		close(done)
	}
}

// publish sends a name's requests to a version, or with nil nowhere, and retires the one before.
func (g *Gateway) publish(name string, v *version) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return errClosed
	}
	if old := g.version(name); old != nil {
		defer old.retire()
	}
	functions := maps.Clone(*g.functions.Load())
	if delete(functions, name); v != nil {
		v.function.current.Store(v)
		functions[name] = v.function
	}
	g.functions.Store(&functions)
	return nil
}
