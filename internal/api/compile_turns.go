package api

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// maxCompilers is how many scripts of all tenants are compiled at once.
const maxCompilers = 2

// compileTurns bounds the compilers that tenants start. They run outside every sandbox and
// every ceiling, and a few hostile lines make one take gigabytes. A tenant has one at a time.
type compileTurns struct {
	all      *semaphore.Weighted
	byTenant sync.Map // of *semaphore.Weighted
}

func newCompileTurns() compileTurns { return compileTurns{all: semaphore.NewWeighted(maxCompilers)} }

// await waits for a tenant's turn, which lasts until done is called.
func (t *compileTurns) await(ctx context.Context, tenant string) (done func(), err error) {
	stored, _ := t.byTenant.LoadOrStore(tenant, semaphore.NewWeighted(1))
	own := stored.(*semaphore.Weighted)
	if err := own.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := t.all.Acquire(ctx, 1); err != nil {
		own.Release(1)
		return nil, err
	}
	done = func() {
		t.all.Release(1)
		own.Release(1)
	}
	return done, nil
}
