// Package journaltest gives tests an empty store of each kind, with a private PostgreSQL server.
package journaltest

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores"
)

// Kinds lists the stores.
var Kinds = stores.Kinds()

// Factory starts what a kind of store needs, until the end of the test.
// It returns a function that gives the options of a new, empty store at each call.
func Factory(t testing.TB, kind string) func(testing.TB) stores.Options {
	if kind == "postgres" {
		server := StartPostgres(t)
		return func(t testing.TB) stores.Options { return stores.Options{Kind: kind, URL: server.NewDatabase(t)} }
	}
	return func(t testing.TB) stores.Options {
		return stores.Options{Kind: kind, Dir: filepath.Join(t.TempDir(), "state with spaces?#%")}
	}
}

// Options returns the options of a new store that lasts as long as the test.
func Options(t testing.TB, kind string) stores.Options { return Factory(t, kind)(t) }

// Open opens a store until the end of the test.
func Open(t testing.TB, options stores.Options) journal.Store {
	t.Helper()
	store, err := stores.Open(context.Background(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}
