// Package travel takes tenants' templates and snapshots from node to node. A template's record is on one node,
// its home, which pushes the files to a registry. Other nodes borrow it, and one adopts it when the home drains.
// Routers carry the records between them, so nodes need not know each other.
package travel

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"golang.org/x/sync/singleflight"
)

const (
	lookInterval = time.Second
	// maxTransferTime bounds one push or pull.
	maxTransferTime = 30 * time.Minute
)

// Options say where an agency works.
type Options struct {
	Service *api.Service
	Catalog *templates.Catalog
	// Registry is the repository that all nodes push to. With none, nothing leaves the node.
	Registry string
	// Discard removes a tenant's snapshot.
	Discard func(tenant, snapshot string)
	Log     *slog.Logger
}

// Agency is one node's part. It is safe for concurrent use.
type Agency struct {
	Options
	transfers singleflight.Group

	mu       sync.Mutex
	failedAt map[string]time.Time // the last push of a build, by its id
	copies   map[snapshot]time.Time
	loans    map[loanKey]templates.Resolved
}

// New returns an agency that has borrowed nothing.
func New(options Options) *Agency {
	return &Agency{
		Options:  options,
		failedAt: map[string]time.Time{},
		copies:   map[snapshot]time.Time{},
		loans:    map[loanKey]templates.Resolved{},
	}
}

// Run pushes new builds, and removes copies that are no longer used, until ctx ends.
func (a *Agency) Run(ctx context.Context) {
	for a.Registry != "" {
		a.pushAll(ctx)
		a.removeOldCopies(ctx)
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookInterval):
		}
	}
}

// transfer joins the calls that share a key. It goes on when ctx ends, so that a later call finds it done.
func (a *Agency) transfer(ctx context.Context, key string, do func(context.Context) error) error {
	done := a.transfers.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxTransferTime)
		defer cancel()
		err := do(ctx)
		if err != nil {
			a.Log.Error("a template cannot travel", "transfer", key, "registry", a.Registry, "error", err)
		}
		return nil, err
	})
	select {
	case result := <-done:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}
