// Package placement chooses the node for a new sandbox: the emptier of two that are drawn at random. Routers need not
// agree for that, and unlike "the emptiest" it does not send them all to one node when their reports are old.
package placement

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

// MaxTries is how many nodes are asked before a sandbox is refused.
const MaxTries = 8

// Load is how full a node is.
type Load struct {
	Sandboxes, MaxSandboxes     int
	MemoryBytes, MaxMemoryBytes int64
	// Strained means that its host is short of memory or disk, or that it is slow to answer.
	Strained bool
}

// share is that of the ceiling which the node is nearest to.
func (l Load) share() float64 {
	return max(float64(l.Sandboxes)/float64(l.MaxSandboxes), float64(l.MemoryBytes)/float64(l.MaxMemoryBytes))
}

func (l Load) hasRoom() bool { return !l.Strained && l.share() < 1 }

// Draw returns nodes one by one, each once.
type Draw[Node any] func() (_ Node, ok bool)

// AtRandom reorders nodes as it draws them.
func AtRandom[Node any](nodes []Node, random *rand.Rand) Draw[Node] {
	return func() (node Node, ok bool) {
		if len(nodes) == 0 {
			return node, false
		}
		i := random.IntN(len(nodes))
		nodes[0], nodes[i] = nodes[i], nodes[0]
		node, nodes = nodes[0], nodes[1:]
		return node, true
	}
}

// InOrder draws the first node first.
func InOrder[Node any](nodes []Node) Draw[Node] {
	return func() (node Node, ok bool) {
		if len(nodes) == 0 {
			return node, false
		}
		node, nodes = nodes[0], nodes[1:]
		return node, true
	}
}

// Rank sorts nodes by a hash of the key and their names. Every router gets the same order, and a node that comes
// or goes does not change that of the others.
func Rank[Node comparable](nodes []Node, key string, nameOf func(Node) string) {
	hashes := make(map[Node]uint64, len(nodes))
	for _, node := range nodes {
		sum := sha256.Sum256([]byte(nameOf(node) + " " + key))
		hashes[node] = binary.BigEndian.Uint64(sum[:])
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(hashes[a], hashes[b]) })
}

// Picker gives the nodes to ask for one sandbox.
type Picker[Node any] struct {
	Draw   Draw[Node]
	LoadOf func(Node) Load

	tries      int
	pair, full []Node
}

// Next returns the node to ask first, and then one for each refusal.
// Those that seem full come last, and are still asked, since a sandbox may have ended since their reports.
func (p *Picker[Node]) Next() (node Node, ok bool) {
	p.tries++
	if p.tries > MaxTries {
		return node, false
	}
	p.drawPair()
	from := &p.pair
	if len(p.pair) == 0 {
		from = &p.full
	}
	if len(*from) == 0 {
		return node, false
	}
	if len(p.pair) == 2 && p.LoadOf(p.pair[1]).share() < p.LoadOf(p.pair[0]).share() {
		slices.Reverse(p.pair)
	}
	node, *from = (*from)[0], (*from)[1:]
	return node, true
}

func (p *Picker[Node]) drawPair() {
	for len(p.pair) < 2 {
		node, ok := p.Draw()
		switch {
		case !ok:
			return
		case p.LoadOf(node).hasRoom():
			p.pair = append(p.pair, node)
		default:
			p.full = append(p.full, node)
		}
	}
}
