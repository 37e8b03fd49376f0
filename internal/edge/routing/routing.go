// Package routing decides which function a request is for, from its host and its path. It keeps the
// table of hosts, and knows no transport.
package routing

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/edge/store"
)

// Table is a table of hosts, and where it came from.
type Table struct {
	*manifest.Routing
	Source string
	text   []byte
}

// ParseTable checks a table of hosts. An error names the source.
func ParseTable(source string, text []byte) (*Table, error) {
	parsed, err := manifest.ParseRouting(source, text)
	if err != nil {
		return nil, err
	}
	return &Table{Routing: parsed, Source: source, text: text}, nil
}

// Router holds the table that is in force.
type Router struct {
	store store.Store
	table atomic.Pointer[Table]

	mu     sync.Mutex // for changing the table
	pinned bool       // the table is from Use, and hides the stored one
	stamp  string     // of the stored table, when that was last read
}

// New returns a router with no table.
func New(tables store.Store) *Router { return &Router{store: tables} }

// Table returns the table in force, or nil.
func (r *Router) Table() *Table { return r.table.Load() }

// Use installs a table in place of the stored one, until Save or the gateway's end.
func (r *Router) Use(source string, text []byte) error {
	table, err := ParseTable(source, text)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pinned = true
	r.table.Store(table)
	return nil
}

// Sync installs the stored table if its stamp has changed. After an error, the table before stays in force.
func (r *Router) Sync(ctx context.Context, stamp string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pinned || stamp == r.stamp {
		return nil
	}
	text, place, err := r.store.Routing(ctx)
	if err != nil {
		return err
	}
	table := r.Table()
	switch {
	case text == nil:
		table = nil
	case table == nil || !bytes.Equal(text, table.text):
		table, err = ParseTable(place, text)
	}
	if err != nil {
		return err
	}
	r.stamp = stamp
	r.table.Store(table)
	return nil
}

// Save stores a table, and then installs it.
func (r *Router) Save(ctx context.Context, table *Table) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.store.SaveRouting(ctx, table.text); err != nil {
		return err
	}
	r.pinned = false
	r.table.Store(table)
	return nil
}

// HasHost says whether the table has a route for a host.
func (r *Router) HasHost(host []byte) bool {
	table := r.Table()
	return table != nil && table.HasHost(string(host))
}

// Resolve returns the function for a host and a path from SplitTarget, and the path as the function sees it.
// Only for a host that the table lacks does the path's first segment name the function.
func (r *Router) Resolve(host []byte, path string) (name, innerPath string, refused *refusal.Refusal) {
	if strings.HasPrefix(path, "/_internal") {
		return "", "", refusal.New(404, "not found")
	}
	if table := r.Table(); table != nil {
		if name, ok := table.Match(string(host), path); ok {
			return name, path, nil
		}
		if table.HasHost(string(host)) {
			return "", "", refusal.New(404, "route not found")
		}
	}
	name, _, _ = strings.Cut(path[1:], "/")
	return name, cmp.Or(path[1+len(name):], "/"), nil
}

// LocalName returns NAME for a host such as NAME.localhost:8080, which browsers take to be this machine.
func LocalName(host []byte) string {
	host, _, _ = bytes.Cut(host, []byte(":"))
	name, isLocal := bytes.CutSuffix(host, []byte(".localhost"))
	if !isLocal {
		return ""
	}
	return strings.ToLower(string(name))
}

// NoSuchFunction refuses a request for a name that no function answers to.
func NoSuchFunction(name string) *refusal.Refusal {
	switch {
	case name == "":
		return refusal.New(404, "no function specified")
	case !manifest.ValidName(name):
		return refusal.New(400, "invalid function name")
	default:
		return refusal.New(404, fmt.Sprintf("function '%s' not found or not running", name))
	}
}
