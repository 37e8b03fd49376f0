// Package router serves the sandbox service of many nodes as one. It stores nothing: the id of a sandbox names its
// node, the nodes check every key and token, and all else is in the reports that they give each second.
package router

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b"
	"github.com/nativesandbox/nativesandbox/internal/api/router/membership"
	"golang.org/x/sync/errgroup"
)

// stopPatience lets the creates in progress end. Streams are cut, and their clients connect again.
const stopPatience = 10 * time.Second

// Options are the operator's say.
type Options struct {
	Nodes membership.Source
	// Key is the operator's, which reads the router's metrics.
	Key string
	// RouterKey is what the router shows the nodes.
	RouterKey string
	// NodeTLS checks the nodes that speak HTTPS. If it is nil, the host's authorities do.
	NodeTLS *tls.Config
	Log     *slog.Logger
}

// Router is an http.Handler.
type Router struct {
	options      Options
	transport    http.RoundTripper
	cluster      *cluster
	metrics      *metrics
	controlPlane http.Handler
	calls        e2b.CallCount
	searches     chan struct{} // holds a value for each signed URL whose node is being looked for
}

// New returns a router that knows no nodes until it serves.
func New(options Options) *Router {
	rt := &Router{options: options, transport: newTransport(options.NodeTLS)}
	rt.searches = make(chan struct{}, maxSearches)
	rt.cluster = newCluster(rt.askForReport, options.Log)
	rt.metrics = newMetrics(rt.cluster)
	rt.controlPlane = rt.newControlPlane()
	return rt
}

// Serve answers on the listener until ctx ends, with TLS unless its configuration is nil.
func (rt *Router) Serve(ctx context.Context, listener net.Listener, tlsConfig *tls.Config) error {
	// The calls that are still in progress when ctx ends need the nodes.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return rt.options.Nodes(ctx, func(endpoints []membership.Endpoint) { rt.cluster.update(watching, endpoints) })
	})
	group.Go(func() error {
		rt.moveTemplates(ctx)
		return nil
	})
	group.Go(func() error {
		defer stopWatching()
		serving := e2b.Serving{Handler: rt, TLS: tlsConfig, StopPatience: stopPatience, Log: rt.options.Log}
		return serving.Serve(ctx, listener)
	})
	return group.Wait()
}

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, isForSandbox := e2b.SandboxOf(r)
	if !isForSandbox {
		rt.controlPlane.ServeHTTP(w, r)
		return
	}
	rt.metrics.activeRequests.Inc()
	defer rt.metrics.activeRequests.Dec()
	rt.serve("sandbox", func(c *call) error { return rt.toDataPlane(c, id) })(w, r)
}

func (rt *Router) newControlPlane() http.Handler {
	mux := http.NewServeMux()
	add := func(handle func(*call) error, patterns ...string) {
		for _, pattern := range patterns {
			mux.Handle(pattern, rt.serve(pattern, handle))
		}
	}
	add(rt.keyed(rt.create), "POST /v2/sandboxes", "POST /sandboxes")
	add(rt.keyed(rt.fork), "POST /sandboxes/{id}/fork")
	add(rt.keyed(rt.snapshot), "POST /sandboxes/{id}/snapshots")
	add(rt.toSandbox, "/sandboxes/{id}", "/sandboxes/{id}/", "/v2/sandboxes/{id}/")

	add(rt.keyed(rt.listPage), "GET /v2/sandboxes", "GET /snapshots", "GET /v2/templates")
	add(rt.keyed(rt.listAll), "GET /sandboxes", "GET /templates")
	add(rt.keyed(rt.latestSamples), "GET /sandboxes/metrics")
	add(rt.keyed(rt.quota), "GET /quota")

	add(rt.keyed(rt.requestBuild), "POST /v3/templates")
	add(rt.keyed(rt.startBuild), "POST /v2/templates/{id}/builds/{build}")
	add(rt.upload, "PUT /templates/{id}/files/{hash}")
	add(rt.keyed(rt.toTemplate), "GET /templates/aliases/{id}")
	add(rt.keyed(rt.readTemplate), "GET /templates/{id}/")
	add(rt.keyed(rt.deleteTemplate), "DELETE /templates/{id}")
	add(rt.keyed(rt.addTags), "POST /templates/tags")
	add(rt.keyed(rt.removeTags), "DELETE /templates/tags")

	add(health, "GET /health")
	add(rt.ready, "GET /ready")
	add(rt.forOperator(rt.metrics.serve), "GET /metrics")
	add(rt.forOperator(rt.listNodes), "GET /nodes")
	add(rt.forOperator(rt.room), "GET /room")
	add(rt.toAnyNode, "/") // which says what the service does not offer
	return mux
}
