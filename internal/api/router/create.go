package router

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/nodeproto"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/internal/api/router/placement"
)

var errAllDraining = failf(http.StatusServiceUnavailable, "no node takes new sandboxes: all are draining or lost")

// create looks again before it passes on a refusal that may rest on old reports.
func (rt *Router) create(c *call) error {
	if reply, isKnown := rt.replay(c); isKnown {
		return c.send(reply)
	}
	reply, err := rt.tryCreate(c)
	if isStale := rt.doubts(c, err); isStale != nil {
		rt.cluster.refresh(c.Context(), isStale)
		reply, err = rt.tryCreate(c)
	}
	if statusOf(err) == http.StatusNotFound && rt.cluster.missing() > 0 {
		return failf(http.StatusNotFound, "%v; it may be on a node that cannot be reached", err)
	}
	if err != nil {
		return err
	}
	return c.send(reply)
}

// doubts returns which nodes' reports could have caused an error, or nil if none could.
func (rt *Router) doubts(c *call, err error) func(*node) bool {
	refusal, isRefusal := errors.AsType[*failure](err)
	switch {
	case !isRefusal:
		return nil
	case refusal.Code == http.StatusNotFound, refusal == errAllDraining:
		return (*node).isLive
	case refusal.Code == http.StatusTooManyRequests && refusal.header.Get("Retry-After") == "": // else it is the rate
		return holdsSomeOf(c.caller.Tenant)
	}
	return nil
}

func holdsSomeOf(tenant string) func(*node) bool {
	return func(n *node) bool {
		_, holds := n.report.Tenants[tenant]
		return n.isLive() && (holds || n.gauge.Claimed(tenant) > 0)
	}
}

// rankingKey is empty for a create that has no idempotency key.
func rankingKey(c *call) string {
	if key := c.Header.Get("Idempotency-Key"); key != "" {
		return c.caller.Tenant + " " + key
	}
	return ""
}

// replay asks the nodes that an earlier create with the same key may have gone to, through whichever router.
func (rt *Router) replay(c *call) (_ answer, isKnown bool) {
	if rankingKey(c) == "" {
		return answer{}, false
	}
	peers := rt.cluster.ranked(rankingKey(c), (*node).isLive)
	for _, p := range peers[:min(len(peers), placement.MaxTries+1)] {
		reply, err := rt.ask(c, p, http.Header{nodeproto.ReplayHeader: {"true"}})
		if err == nil {
			return reply, true
		}
	}
	return answer{}, false
}

func (rt *Router) tryCreate(c *call) (answer, error) {
	var request struct {
		TemplateID string `json:"templateID"`
	}
	c.peek(&request)
	from, err := rt.findBuild(c, cmp.Or(request.TemplateID, templates.Base))
	if err != nil {
		return answer{}, err
	}
	if from.isOnlyAtHome() {
		return rt.createOn(c, from, only(from.home))
	}
	picker := rt.cluster.newPicker(rankingKey(c))
	refusal := error(errAllDraining)
	for {
		reply, err := rt.createOn(c, from, picker.Next)
		if errors.Is(err, errNotFetched) && from.home.isLive() {
			// Other nodes would wait for the registry too.
			reply, err = rt.createOn(c, from, only(from.home))
		}
		switch {
		case errors.Is(err, errNoneLeft):
			return reply, refusal
		case statusOf(err) != http.StatusServiceUnavailable:
			return reply, err
		}
		rt.metrics.refusals.Inc()
		refusal = failf(http.StatusServiceUnavailable, "no node took the sandbox; the last said: %v", err)
	}
}

var errNoneLeft = errors.New("there is no other node to ask")

func only(p peer) placement.Draw[peer] { return placement.InOrder([]peer{p}) }

// newPicker draws by the key, if there is one. Its Next needs the lock.
func (c *cluster) newPicker(key string) *placement.Picker[peer] {
	picker := &placement.Picker[peer]{LoadOf: func(p peer) placement.Load { return p.node.load() }}
	if key == "" {
		picker.Draw = placement.AtRandom(c.where((*node).isOpen), c.random)
	} else {
		picker.Draw = placement.InOrder(c.ranked(key, (*node).isOpen))
	}
	return picker
}

// createOn asks the node that pick gives.
func (rt *Router) createOn(c *call, from source, pick placement.Draw[peer]) (reply answer, _ error) {
	p, header, settle, err := rt.cluster.claim(c.caller, pick)
	if err != nil {
		return reply, err
	}
	err = rt.lendTo(c, p, from, header)
	if err == nil {
		reply, err = rt.ask(c, p, header)
	}
	settle(err == nil)
	// Only the node knows the sandbox's size, which the client's next create must count.
	if ceilings := c.caller.Ceilings; err == nil && ceilings.MemoryBytes+ceilings.DiskBytes > 0 {
		rt.cluster.refresh(c.Context(), p.is)
	}
	return reply, err
}

// claim picks a node and counts the sandbox in one step, so that creates which come together see each other.
// The header tells the node what the tenant holds elsewhere.
func (c *cluster) claim(
	caller nodeproto.Caller, pick placement.Draw[peer],
) (p peer, header http.Header, settle func(isGranted bool), err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if most := caller.Ceilings.Sandboxes; most > 0 && c.heldBy(caller.Tenant, nil).Sandboxes >= most {
		const problem = "this key is at its ceiling of %d sandboxes, paused ones included; kill one"
		return p, nil, nil, failf(http.StatusTooManyRequests, problem, most)
	}
	p, ok := pick()
	if !ok {
		return p, nil, nil, errNoneLeft
	}
	claim := p.node.gauge.Claim(caller.Tenant)
	settle = func(isGranted bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if isGranted {
			claim.Grant(time.Now())
		} else {
			p.node.gauge.Withdraw(claim)
		}
		p.node.askSoon()
	}
	held := c.heldBy(caller.Tenant, p.node)
	held.Sandboxes = 0 // they have been counted, and later claims must not cost this one its place
	return p, elsewhere(held), settle, nil
}

// heldBy needs the lock. It leaves out lost nodes, so that a tenant can replace what it had there.
func (c *cluster) heldBy(tenant string, except *node) (sum api.Holdings) {
	for _, n := range c.byID {
		if n != except && n.isLive() {
			sum = sum.Plus(n.report.Tenants[tenant])
			sum.Sandboxes += n.gauge.Claimed(tenant)
		}
	}
	return sum
}

func elsewhere(held api.Holdings) http.Header {
	text, _ := json.Marshal(held) // numbers cannot fail
	return http.Header{nodeproto.ElsewhereHeader: {string(text)}}
}

// fork starts its copies beside the sandbox, within what the other nodes leave of the tenant's ceilings.
func (rt *Router) fork(c *call) error {
	p, err := rt.nodeOfSandbox(c.Context(), c.PathValue("id"))
	if err != nil {
		return err
	}
	if c.caller.Ceilings != (api.Holdings{}) {
		rt.cluster.refresh(c.Context(), holdsSomeOf(c.caller.Tenant))
	}
	rt.cluster.mu.Lock()
	held := rt.cluster.heldBy(c.caller.Tenant, p.node)
	rt.cluster.mu.Unlock()
	return rt.relayChange(c, p, elsewhere(held), nil)
}

// relayChange is relay for a call whose effect the router's next call must see. then may be nil.
func (rt *Router) relayChange(c *call, p peer, header http.Header, then func()) error {
	reply, err := rt.ask(c, p, header)
	if err != nil {
		return err
	}
	rt.cluster.refresh(c.Context(), p.is)
	if then != nil {
		then()
	}
	return c.send(reply)
}
