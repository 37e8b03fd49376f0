package router

import (
	"context"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/nativesandbox/nativesandbox/internal/api/router/placement"
)

const (
	reportInterval = time.Second
	// leastReportGap bounds the reports that calls can ask for.
	leastReportGap = 20 * time.Millisecond
	// slowAfter is how late a report may be before new sandboxes avoid the node.
	slowAfter = time.Second
	// lostAfter is how long a node may be silent. One that refuses the connection is lost at once.
	lostAfter = 5 * time.Second
)

// node is one endpoint. The cluster's lock guards its fields.
type node struct {
	url     string
	stop    func()
	wake    chan struct{}
	leaving bool

	// nextReport is closed once a report that has yet to be asked for has come, or failed to.
	nextReport chan struct{}
	askedAt    time.Time // zero unless a report is awaited
	report     nodeproto.Report
	gauge      placement.Gauge
	// templates has the node's own, by tenant and by name or id. An id is also there for no tenant.
	templates map[templateKey]*nodeproto.Entry

	// reach ends when the node is lost, and with it every call to the node. It is made anew when the node is back.
	reach   context.Context
	lose    func()
	problem error // why it is lost
}

type templateKey struct{ tenant, nameOrID string }

func (n *node) id() ids.Node { return n.report.Node }
func (n *node) isLive() bool { return n.reach.Err() == nil }
func (n *node) isOpen() bool { return n.isLive() && !n.leaving && !n.report.Draining }
func (n *node) isSlow() bool { return !n.askedAt.IsZero() && time.Since(n.askedAt) > slowAfter }

func (n *node) load() placement.Load {
	load := n.gauge.Load()
	load.Strained = load.Strained || n.isSlow()
	return load
}

// askSoon has the next report asked for before its time. It needs no lock.
func (n *node) askSoon() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

// follow asks for the node's reports until ctx ends.
func (c *cluster) follow(ctx context.Context, n *node) {
	for ctx.Err() == nil {
		c.takeReport(ctx, n)
		time.Sleep(leastReportGap)
		select {
		case <-n.wake:
		case <-ctx.Done():
		case <-time.After(reportInterval - leastReportGap):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(n.nextReport)
}

func (c *cluster) takeReport(ctx context.Context, n *node) {
	c.mu.Lock()
	defer close(n.nextReport)
	n.nextReport = make(chan struct{})
	n.askedAt = time.Now()
	knownCatalog := n.report.Catalog
	c.mu.Unlock()

	asking, cancel := context.WithTimeout(ctx, lostAfter)
	defer cancel()
	report, err := c.askForReport(asking, n.url, knownCatalog)

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err != nil:
		c.markLost(n, err)
	default:
		c.markLive(ctx, n, report)
	}
	n.askedAt = time.Time{}
}

// markLost needs the lock. It keeps the report, so that a template of the node's is not taken for deleted.
func (c *cluster) markLost(n *node, problem error) {
	if n.problem == nil {
		c.log.Warn("a node cannot be reached", "url", n.url, "node", n.id(), "error", problem)
	}
	n.problem = problem
	n.lose()
}

// markLive needs the lock.
func (c *cluster) markLive(ctx context.Context, n *node, report nodeproto.Report) {
	if !n.isLive() {
		c.log.Info("a node answers", "url", n.url, "node", report.Node)
		n.reach, n.lose = context.WithCancel(ctx)
		n.problem = nil
	}
	if report.Node != n.id() && c.byID[n.id()] == n { // the address has gone to another node
		delete(c.byID, n.id())
	}
	// A node may have two addresses, and is used through one.
	if other := c.byID[report.Node]; other == nil || !other.isLive() {
		c.byID[report.Node] = n
	}
	if report.Catalog != n.report.Catalog {
		n.templates = map[templateKey]*nodeproto.Entry{}
	}
	for _, template := range report.Templates {
		n.templates[templateKey{"", template.ID}] = &template
		n.templates[templateKey{template.Tenant, template.ID}] = &template
		if template.Name != "" {
			n.templates[templateKey{template.Tenant, template.Name}] = &template
		}
	}
	report.Templates = nil
	n.report = report
	started := 0
	for _, held := range report.Tenants {
		started += held.Sandboxes
	}
	n.gauge.Report(loadOf(report.Room), started, n.askedAt)
}

func loadOf(room nodeproto.Room) placement.Load {
	return placement.Load{
		Sandboxes: room.Held.Sandboxes, MaxSandboxes: room.Ceilings.Sandboxes,
		MemoryBytes: room.Held.MemoryBytes, MaxMemoryBytes: room.Ceilings.MemoryBytes,
		Strained: room.Host.AvailableMemoryBytes < api.TenantMemory || room.Host.FreeDiskBytes == 0,
	}
}
