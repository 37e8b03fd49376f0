package vfs

import (
	"hash/maphash"
	"iter"
	"maps"
)

// shardCount is the number of bits in children.borrowed.
const shardCount = 64

var shardSeed = maphash.MakeSeed()

// children are a folder's entries. They are kept in shards that clones share, so that a change to a large
// folder copies, and Diff compares, only a small part of it. A nil one is empty, and cannot be changed.
type children struct {
	shards   [shardCount]*shard
	borrowed uint64 // has the bit of each shard that must be copied before it changes
	count    int
}

type shard struct{ nodes map[string]*node }

func shardOf(name string) int { return int(maphash.String(shardSeed, name) % shardCount) }

func (c *children) shard(index int) *shard {
	if c == nil {
		return nil
	}
	return c.shards[index]
}

func (c *children) len() int {
	if c == nil {
		return 0
	}
	return c.count
}

func (c *children) get(name string) *node {
	if s := c.shard(shardOf(name)); s != nil {
		return s.nodes[name]
	}
	return nil
}

// set adds or replaces an entry, or with nil removes it.
func (c *children) set(name string, child *node) {
	nodes := c.own(shardOf(name))
	c.count -= len(nodes)
	if child == nil {
		delete(nodes, name)
	} else {
		nodes[name] = child
	}
	c.count += len(nodes)
}

func (c *children) own(index int) map[string]*node {
	switch {
	case c.shards[index] == nil:
		c.shards[index] = &shard{map[string]*node{}}
	case c.borrowed&(1<<index) != 0:
		c.shards[index] = &shard{maps.Clone(c.shards[index].nodes)}
	}
	c.borrowed &^= 1 << index
	return c.shards[index].nodes
}

// clone returns a copy that changes on its own. The original must not change again.
func (c *children) clone() *children {
	if c == nil {
		return nil
	}
	return &children{shards: c.shards, borrowed: ^uint64(0), count: c.count}
}

func (c *children) all() iter.Seq2[string, *node] { return c.unlike(nil) }

// unlike yields, in no order, the entries that other does not have too.
func (c *children) unlike(other *children) iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		if c.len() == 0 {
			return
		}
		for index, ours := range c.shards {
			theirs := other.shard(index)
			if ours == nil || ours == theirs {
				continue
			}
			for name, child := range ours.nodes {
				isShared := theirs != nil && theirs.nodes[name] == child
				if !isShared && !yield(name, child) {
					return
				}
			}
		}
	}
}
