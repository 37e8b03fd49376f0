package router

import (
	"crypto/subtle"
	"maps"
	"net/http"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const metricPrefix = "nativesandbox_router_"

// The states of a node.
const (
	stateReady    = "ready"
	stateDraining = "draining"
	stateLost     = "lost"
)

func health(c *call) error { return c.sendJSON(http.StatusOK, map[string]string{"status": "ok"}) }

// ready does not ask that any node be live: a router's error says more than a Service with no endpoints does.
func (rt *Router) ready(c *call) error {
	select {
	case <-rt.cluster.started:
		return health(c)
	default:
		return failf(http.StatusServiceUnavailable, "the router has yet to hear from its nodes")
	}
}

// forOperator needs no node, since these routes matter most when none answers.
func (rt *Router) forOperator(handle func(*call) error) func(*call) error {
	return func(c *call) error {
		if subtle.ConstantTimeCompare([]byte(keyOf(c.Request)), []byte(rt.options.Key)) != 1 {
			return failf(http.StatusUnauthorized, "only the router's NATIVESANDBOX_API_KEY may read that")
		}
		return handle(c)
	}
}

// nodeReply has the node's last report, which is old if it is lost.
type nodeReply struct {
	URL     string `json:"url"`
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
	nodeproto.Room
}

func (c *cluster) describe() []nodeReply {
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes := []nodeReply{}
	for _, url := range slices.Sorted(maps.Keys(c.byURL)) {
		n := c.byURL[url]
		reply := nodeReply{URL: url, State: stateLost, Room: n.report.Room}
		switch {
		case n.isOpen():
			reply.State = stateReady
		case n.isLive():
			reply.State = stateDraining
		case n.problem != nil:
			reply.Problem = n.problem.Error()
		}
		nodes = append(nodes, reply)
	}
	return nodes
}

func (rt *Router) listNodes(c *call) error { return c.sendJSON(http.StatusOK, rt.cluster.describe()) }

// room sums over the nodes that take sandboxes.
func (rt *Router) room(c *call) error {
	var sum nodeproto.Room
	counted := map[ids.Node]bool{}
	for _, n := range rt.cluster.describe() {
		if n.State != stateReady || counted[n.Node] {
			continue
		}
		counted[n.Node] = true
		sum.Held = sum.Held.Plus(n.Held)
		sum.Ceilings = sum.Ceilings.Plus(n.Ceilings)
		sum.Host.MemoryBytes += n.Host.MemoryBytes
		sum.Host.AvailableMemoryBytes += n.Host.AvailableMemoryBytes
		sum.Host.FreeDiskBytes += n.Host.FreeDiskBytes
	}
	return c.sendJSON(http.StatusOK, sum)
}

type metrics struct {
	handler        http.Handler
	requests       *prometheus.CounterVec
	refusals       prometheus.Counter
	activeRequests prometheus.Gauge
}

func newMetrics(c *cluster) *metrics {
	m := &metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: metricPrefix + "requests_total",
			Help: "Requests answered, by route and status. The route of commands, files and ports is sandbox.",
		}, []string{"route", "status"}),
		refusals: prometheus.NewCounter(prometheus.CounterOpts{
			Name: metricPrefix + "node_refusals_total",
			Help: "Times that a node did not take a new sandbox.",
		}),
		activeRequests: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: metricPrefix + "active_sandbox_requests",
			Help: "Requests for commands, files and ports that are in progress, streams included.",
		}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.refusals, m.activeRequests,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, state := range []string{stateReady, stateDraining, stateLost} {
		options := prometheus.GaugeOpts{
			Name:        metricPrefix + "nodes",
			Help:        "Nodes, by their state as this router sees it.",
			ConstLabels: prometheus.Labels{"state": state},
		}
		registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 {
			return float64(len(slices.DeleteFunc(c.describe(), func(n nodeReply) bool { return n.State != state })))
		}))
	}
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

func (m *metrics) serve(c *call) error {
	c.status = http.StatusOK
	m.handler.ServeHTTP(c.writer, c.Request)
	return nil
}
