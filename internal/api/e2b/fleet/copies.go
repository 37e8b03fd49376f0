package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
)

const maxForks = 20

// Snapshot saves a sandbox's files, and returns a recipe for more like it. The snapshot is the caller's to remove.
func (f *Fleet) Snapshot(ctx context.Context, who api.Principal, id string) (templates.Recipe, error) {
	settings, err := f.saveFiles(ctx, who, id)
	return settings.Recipe, err
}

// saveFiles returns the sandbox's settings, with a recipe that starts from its files and has its present limits.
func (f *Fleet) saveFiles(ctx context.Context, who api.Principal, id string) (settings Settings, err error) {
	err = f.takeOwn(ctx, who, id, func(c *change) error {
		settings = c.record.Settings
		settings.Recipe = settings.Recipe.OnSnapshot(f.Node.NewID()).WithLimits(c.info.Limits)
		return c.Service.SnapshotAsTenant(c.ctx, c.who, c.record.target(), settings.Recipe.Snapshot)
	})
	return settings, err
}

// Fork is one new sandbox, or the reason that there is none.
type Fork struct {
	Record Record
	Err    error
}

// Fork starts sandboxes that have the files and the settings of another, with tokens of their own.
func (f *Fleet) Fork(
	ctx context.Context, who api.Principal, id string, count int, timeout time.Duration,
) ([]Fork, error) {
	if count < 1 || count > maxForks {
		return nil, invalid("count must be from 1 to %d", maxForks)
	}
	if err := checkTimeout(timeout); err != nil {
		return nil, err
	}
	settings, err := f.saveFiles(ctx, who, id)
	if err != nil {
		return nil, err
	}
	defer f.Discard(who.TenantName(), settings.Recipe.Snapshot) // the forks keep its files
	settings.Timeout = timeout
	settings.IdempotencyKey = ""
	forks := make([]Fork, count)
	var running sync.WaitGroup
	for i := range forks {
		running.Go(func() { forks[i].Record, forks[i].Err = f.create(ctx, who, settings) })
	}
	running.Wait()
	return forks, nil
}

// Discard removes a tenant's snapshot. One that it cannot is left for the next server's start.
func (f *Fleet) Discard(tenant, snapshot string) {
	err := f.Service.RemoveSnapshotAsTenant(context.Background(), f.Principal(tenant), snapshot)
	if err != nil {
		f.Log.Error("cannot remove a snapshot", "snapshot", snapshot, "error", err)
	}
}
