// Package stores opens a journal.Store by its name. Each store has a folder here, and internal/ holds what they share.
//
// To add a store, give it a folder, and a row in the table of kinds below. conformance_test.go then runs against it.
// If it needs more than a folder, such as a server, have journaltest.Factory provide that. Add a fixture of what it
// stores to ../testdata, so that format_test.go holds later releases to it.
package stores

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/fsstore"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/postgres"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/sqlite"
)

// Options say which store to open.
type Options struct {
	Kind string // one of Kinds, in any letter case
	Dir  string // of fs and sqlite
	URL  string // of postgres
	// LeaseTimeout is how long postgres keeps the lease of a holder that has gone silent,
	// and how long a call waits for a server that has; default 15 s.
	LeaseTimeout time.Duration
}

var kinds = []struct {
	name string
	open func(context.Context, Options) (journal.Store, error)
}{
	{"fs", func(_ context.Context, options Options) (journal.Store, error) {
		return fsstore.Open(options.Dir)
	}},
	{"sqlite", func(ctx context.Context, options Options) (journal.Store, error) {
		return sqlite.Open(ctx, options.Dir)
	}},
	{"postgres", func(ctx context.Context, options Options) (journal.Store, error) {
		return postgres.Open(ctx, options.URL, options.LeaseTimeout)
	}},
}

// Kinds lists the names of the stores.
func Kinds() (names []string) {
	for _, kind := range kinds {
		names = append(names, kind.name)
	}
	return names
}

// ErrUnknownKind means that Options.Kind names no store.
var ErrUnknownKind = errors.New("use " + oneOf(Kinds()))

func oneOf(names []string) string {
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// Open opens a store, and creates it if need be.
func Open(ctx context.Context, options Options) (journal.Store, error) {
	name := strings.ToLower(options.Kind)
	for _, kind := range kinds {
		if kind.name != name {
			continue
		}
		store, err := kind.open(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("opening the %s store: %w", name, err)
		}
		return store, nil
	}
	return nil, fmt.Errorf("unknown store %q; %w", options.Kind, ErrUnknownKind)
}
