package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/lookup"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// leastWakeTime keeps a sandbox with a short timeout from being paused again under the request that woke it.
const leastWakeTime = 5 * time.Minute

// Find is for lookup.Directory.
func (f *Fleet) Find(id string) (lookup.Sandbox, bool) {
	m := f.member(id)
	if m == nil {
		return lookup.Sandbox{}, false
	}
	record := f.recordOf(m)
	keys := f.KeyHashes(record.Tenant)
	// Traffic could otherwise wake the sandbox for ever, after the operator has shut its tenant out.
	if len(keys) == 0 {
		return lookup.Sandbox{}, false
	}
	return lookup.Sandbox{
		ID:            record.ID,
		Who:           f.Principal(record.Tenant),
		Target:        record.target(),
		AccessTokens:  tokensFor(keys, record.AccessToken),
		TrafficTokens: tokensFor(keys, record.TrafficToken),
		PublicTraffic: record.Network.PublicTraffic == nil || *record.Network.PublicTraffic,
		User:          record.Recipe.UserName(),
		Dir:           record.Recipe.Dir,
		Env:           record.env(),
	}, true
}

// FindSigned is for lookup.Directory.
func (f *Fleet) FindSigned(accepts func(accessToken string) bool) (lookup.Sandbox, bool) {
	keys := map[string][]string{} // by tenant
	for _, m := range f.allMembers() {
		record := f.recordOf(m)
		if _, isRead := keys[record.Tenant]; !isRead {
			keys[record.Tenant] = f.KeyHashes(record.Tenant)
		}
		if slices.ContainsFunc(tokensFor(keys[record.Tenant], record.AccessToken), accepts) {
			return f.Find(record.ID)
		}
	}
	return lookup.Sandbox{}, false
}

// Enter is for lookup.Directory.
func (f *Fleet) Enter(ctx context.Context, id string) (<-chan struct{}, error) {
	return f.enter(ctx, id, true)
}

// IsRunning is for lookup.Directory.
func (f *Fleet) IsRunning(ctx context.Context, id string) bool {
	_, err := f.enter(ctx, id, false)
	return err == nil
}

func (f *Fleet) enter(ctx context.Context, id string, mayWake bool) (<-chan struct{}, error) {
	m := f.member(id)
	if m == nil {
		return nil, lookup.ErrNotFound
	}
	halted, isHalted := f.haltedOf(m)
	record := f.recordOf(m)
	info, err := f.Service.Inspect(ctx, f.Principal(record.Tenant), record.target(), api.NoValues)
	if err == nil && info.State == sandbox.StateRunning && !isHalted {
		return halted, nil
	}
	// Another call may be half-way through a change, so look again once it is done.
	err = f.take(ctx, m, func(c *change) error {
		err := c.wake(mayWake)
		halted, _ = f.haltedOf(m)
		return err
	})
	if errors.Is(err, sandbox.ErrNotFound) {
		return nil, lookup.ErrNotFound
	}
	return halted, err
}

func (f *Fleet) haltedOf(m *member) (halted <-chan struct{}, isHalted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return m.halted, m.isHalted
}

func (c *change) wake(mayWake bool) error {
	if c.isRunning() && !c.record.Suspended {
		return nil
	}
	// One that the operator paused stays so.
	wakesOnTraffic := c.record.AutoResume && c.record.Suspended
	if !c.isRunning() && (!mayWake || !wakesOnTraffic) {
		return lookup.ErrNotFound
	}
	if err := c.resume(max(c.record.Timeout, leastWakeTime), false); err != nil {
		return err
	}
	c.audit("sandbox.resume", "traffic")
	return nil
}
