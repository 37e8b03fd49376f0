package server

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const servedKind = "served"

// servedNames are the workflows whose invocations a server runs: those in its folder, and those that have ever been
// in that folder on this host. So a deploy that drops a workflow leaves none of its invocations stranded.
type servedNames struct {
	dir   workflow.Folder
	store journal.Store

	mu    sync.Mutex
	names []string // nil until the store has been read
}

type storedNames struct {
	Version int      `json:"version"`
	Names   []string `json:"names"`
}

func (n *servedNames) has(name string) bool {
	return slices.Contains(n.known(), name) || n.dir.FileOf(name) != ""
}

func (n *servedNames) known() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.names
}

// current looks at the folder again. One call is made at a time.
func (n *servedNames) current(ctx context.Context) ([]string, error) {
	present, err := n.dir.Names()
	if err != nil {
		return nil, err
	}
	known := n.known()
	if known != nil && !slices.ContainsFunc(present, func(name string) bool { return !slices.Contains(known, name) }) {
		return known, nil
	}
	all, err := n.add(ctx, present)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names = all
	return all, nil
}

// add stores names beside those that the store has, and returns them all.
func (n *servedNames) add(ctx context.Context, names []string) ([]string, error) {
	host, _ := os.Hostname() // without one, the folder's path will do
	key := fmt.Sprintf("%x", sha256.Sum256([]byte(host+" "+string(n.dir))))
	encoded, err := n.store.Definition(ctx, servedKind, key)
	if err != nil && !errors.Is(err, journal.ErrUndefined) {
		return nil, err
	}
	var stored storedNames
	_ = json.Unmarshal(encoded, &stored) // a missing one has no names
	all := append([]string{}, slices.Concat(stored.Names, names)...)
	slices.Sort(all)
	all = slices.Compact(all)
	encoded, err = json.Marshal(storedNames{Version: 1, Names: all})
	if err != nil {
		return nil, err
	}
	return all, n.store.Define(ctx, servedKind, key, encoded)
}
