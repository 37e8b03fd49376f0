package router

import (
	"context"
	"log/slog"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/nativesandbox/nativesandbox/internal/api/router/membership"
	"github.com/nativesandbox/nativesandbox/internal/api/router/placement"
)

// returnPatience is how long a call for a lost node waits to see whether it has just come back.
const returnPatience = 200 * time.Millisecond

type reportSource func(ctx context.Context, url, knownCatalog string) (nodeproto.Report, error)

// cluster is a router's view of its nodes. It is safe for concurrent use.
type cluster struct {
	askForReport reportSource
	log          *slog.Logger
	// started is closed once each of the first nodes has answered, or failed to.
	started chan struct{}
	start   sync.Once

	mu     sync.Mutex
	byURL  map[string]*node
	byID   map[ids.Node]*node // those that have ever answered
	random *rand.Rand
}

func newCluster(askForReport reportSource, log *slog.Logger) *cluster {
	return &cluster{
		askForReport: askForReport,
		log:          log,
		started:      make(chan struct{}),
		byURL:        map[string]*node{},
		byID:         map[ids.Node]*node{},
		random:       rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	}
}

// update follows the endpoints until ctx ends, and forgets all others.
func (c *cluster) update(ctx context.Context, endpoints []membership.Endpoint) {
	c.mu.Lock()
	defer c.mu.Unlock()
	gone := maps.Clone(c.byURL)
	var firstReports []chan struct{}
	for _, endpoint := range endpoints {
		delete(gone, endpoint.URL)
		if c.byURL[endpoint.URL] == nil {
			firstReports = append(firstReports, c.add(ctx, endpoint.URL).nextReport)
		}
		c.byURL[endpoint.URL].leaving = endpoint.Leaving
	}
	for url, n := range gone {
		c.log.Info("a node has left", "url", url, "node", n.id())
		n.stop()
		delete(c.byURL, url)
		if c.byID[n.id()] == n {
			delete(c.byID, n.id())
		}
	}
	c.start.Do(func() {
		go func() {
			awaitAll(ctx, firstReports)
			close(c.started)
		}()
	})
}

// add needs the lock. The node counts as lost until it answers.
func (c *cluster) add(ctx context.Context, url string) *node {
	n := &node{url: url, wake: make(chan struct{}, 1), nextReport: make(chan struct{})}
	ctx, n.stop = context.WithCancel(ctx)
	n.reach, n.lose = context.WithCancel(ctx)
	n.lose()
	c.byURL[url] = n
	go c.follow(ctx, n)
	return n
}

func awaitAll(ctx context.Context, events []chan struct{}) {
	for _, event := range events {
		select {
		case <-event:
		case <-ctx.Done():
		}
	}
}

func (c *cluster) awaitStart(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	awaitAll(ctx, []chan struct{}{c.started})
}

// refresh waits for new reports from the nodes that are wanted. isWanted is called with the lock.
func (c *cluster) refresh(ctx context.Context, isWanted func(*node) bool) {
	var reports []chan struct{}
	c.mu.Lock()
	for _, n := range c.byURL {
		if !isWanted(n) {
			continue
		}
		reports = append(reports, n.nextReport)
		n.askSoon()
	}
	c.mu.Unlock()
	awaitAll(ctx, reports)
}

// lookForLost gives the nodes that have just come back a moment to say so.
func (c *cluster) lookForLost(ctx context.Context) {
	c.awaitStart(ctx)
	ctx, cancel := context.WithTimeout(ctx, returnPatience)
	defer cancel()
	c.refresh(ctx, func(n *node) bool { return !n.isLive() })
}

// peer is a node at one moment, which can be used without the lock.
type peer struct {
	node  *node
	id    ids.Node
	reach context.Context
}

// peer needs the lock.
func (n *node) peer() peer { return peer{node: n, id: n.id(), reach: n.reach} }

func (p peer) isLive() bool { return p.node != nil && p.reach.Err() == nil }

// is tells the peer's node from others.
func (p peer) is(n *node) bool { return p.node == n }

// where lists the nodes that have ever answered and are wanted, in no order. isWanted is called with the lock.
func (c *cluster) where(isWanted func(*node) bool) (peers []peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.byID {
		if isWanted(n) {
			peers = append(peers, n.peer())
		}
	}
	return peers
}

// find returns a node that is live.
func (c *cluster) find(ctx context.Context, id ids.Node) (peer, error) {
	found := c.lookUp(id)
	if !found.isLive() {
		c.lookForLost(ctx)
		found = c.lookUp(id)
	}
	if !found.isLive() {
		return found, errLost(id)
	}
	return found, nil
}

func (c *cluster) lookUp(id ids.Node) peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.byID[id]; n != nil {
		return n.peer()
	}
	return peer{}
}

// few returns some live nodes, for a question that any can answer.
func (c *cluster) few(ctx context.Context) []peer {
	const enough = 3
	c.awaitStart(ctx)
	peers := c.where(func(n *node) bool { return n.isLive() && !n.isSlow() })
	if len(peers) == 0 {
		c.lookForLost(ctx)
		peers = c.where((*node).isLive)
	}
	rand.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	return peers[:min(len(peers), enough)]
}

// missing counts the nodes that do not answer.
func (c *cluster) missing() (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.byURL {
		if used := c.byID[n.id()]; used == nil || used == n && !n.isLive() {
			count++
		}
	}
	return count
}

// ranked is where, in an order that depends only on the key.
func (c *cluster) ranked(key string, isWanted func(*node) bool) []peer {
	peers := c.where(isWanted)
	placement.Rank(peers, key, func(p peer) string { return string(p.id) })
	return peers
}
