package placement

import (
	"slices"
	"time"
)

// usualMemory stands for the limit of a sandbox on a node that has no others to go by.
const usualMemory = 512 << 20

// Gauge is one router's view of a node: its last report, and what the router has placed there that the report lacks.
type Gauge struct {
	reported Load
	started  int // of the reported sandboxes; the others were starting, and may be among the claims
	claims   []*Claim
}

// Claim is a sandbox that a router has asked a node for.
type Claim struct {
	tenant    string
	grantedAt time.Time
}

// Claim counts a sandbox from before the node is asked.
func (g *Gauge) Claim(tenant string) *Claim {
	claim := &Claim{tenant: tenant}
	g.claims = append(g.claims, claim)
	return claim
}

// Grant says that the node has started it, so that a report which is asked for later includes it.
func (c *Claim) Grant(now time.Time) { c.grantedAt = now }

// Withdraw says that the node has refused it.
func (g *Gauge) Withdraw(claim *Claim) {
	g.claims = slices.DeleteFunc(g.claims, func(other *Claim) bool { return other == claim })
}

// Report takes the node's own figures.
func (g *Gauge) Report(load Load, started int, askedAt time.Time) {
	g.reported = load
	g.started = started
	g.claims = slices.DeleteFunc(g.claims, func(claim *Claim) bool {
		return !claim.grantedAt.IsZero() && claim.grantedAt.Before(askedAt)
	})
}

// Claimed counts a tenant's sandboxes that the report lacks.
func (g *Gauge) Claimed(tenant string) (count int) {
	for _, claim := range g.claims {
		if claim.tenant == tenant {
			count++
		}
	}
	return count
}

// Load takes each claim to be of the node's mean size, since only the node knows a template's.
func (g *Gauge) Load() Load {
	load := g.reported
	each := int64(usualMemory)
	if load.Sandboxes > 0 {
		each = load.MemoryBytes / int64(load.Sandboxes)
	}
	more := max(0, g.started+len(g.claims)-load.Sandboxes)
	load.Sandboxes += more
	load.MemoryBytes += each * int64(more)
	return load
}
