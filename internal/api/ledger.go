package api

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/time/rate"
)

// The ledger misses what the operator does from another process until it is worked out again. That is done once
// this many times as long has passed as it took, so it is soon on a small host and costs little on a large one.
const (
	ledgerLife = 50
	// ledgerLifeToRefuse is for a call that would otherwise be refused.
	ledgerLifeToRefuse = 5
)

// holding is what one sandbox, snapshot or upload takes of its tenant's quota.
type holding struct {
	tenant       string
	sandboxes    int
	memory, disk int64
}

// ledger sums what tenants hold. A call reserves before it acts, so ceilings hold however many calls come at once.
// It is worked out from the state folder, and stores nothing.
type ledger struct {
	mu       sync.Mutex
	held     map[string]holding
	readAt   time.Time
	readTook time.Duration
	reserved map[string]holding // by calls in progress; each stands in for what is held under its key

	limiters sync.Map // of *rate.Limiter, by tenant; apart from mu, which is held while records are read
}

func sandboxKey(name string) string { return "sandbox " + name }

func holdingOf(info sandbox.Info) holding {
	return holding{
		tenant:    info.Labels[TenantLabel],
		sandboxes: 1,
		memory:    info.Limits.MemoryBytes,
		disk:      info.Limits.DiskBytes,
	}
}

// reserve sets aside what a tenant wants under a key, in place of what it holds there.
// The caller then calls settle, once, to say whether it has taken it.
func (s *Service) reserve(ctx context.Context, who Principal, key string, wanted holding) (func(taken bool), error) {
	l := &s.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	life := time.Duration(ledgerLife)
	if l.checkFit(who.tenant, l.held[key], wanted) != nil {
		life = ledgerLifeToRefuse
	}
	if err := s.refreshLedger(ctx, life); err != nil {
		return nil, err
	}
	if _, isReserved := l.reserved[key]; isReserved {
		return nil, Errorf(ErrBusy, "another call is changing the %s; try again", key)
	}
	if err := l.checkFit(who.tenant, l.held[key], wanted); err != nil {
		return nil, err
	}
	l.reserved[key] = wanted
	settle := func(taken bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.reserved, key)
		if taken {
			l.held[key] = wanted
		}
	}
	return settle, nil
}

// refreshLedger needs the ledger's lock.
func (s *Service) refreshLedger(ctx context.Context, life time.Duration) error {
	l := &s.ledger
	started := time.Now()
	if started.Sub(l.readAt) < life*l.readTook {
		return nil
	}
	infos, err := s.manager.List(ctx)
	if err != nil {
		return err
	}
	held := map[string]holding{}
	for _, info := range infos {
		if info.Labels[TenantLabel] != "" {
			held[sandboxKey(info.Name)] = holdingOf(info)
		}
	}
	stored, err := s.storedByTenants(ctx)
	if err != nil {
		return err
	}
	for tenant, bytes := range stored {
		held["store "+tenant] = holding{tenant: tenant, disk: bytes}
	}
	if l.reserved == nil {
		l.reserved = map[string]holding{}
	}
	l.held = held
	l.readAt = time.Now()
	l.readTook = l.readAt.Sub(started)
	return nil
}

func (l *ledger) forget(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, key)
}

// doubt has the ledger worked out again at its next use.
func (l *ledger) doubt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readAt = time.Time{}
}

// sums needs the ledger's lock.
func (l *ledger) sums(tenant string) (own, all holding) {
	count := func(h holding) {
		all.add(h)
		if h.tenant == tenant {
			own.add(h)
		}
	}
	for key, h := range l.held {
		if _, isReserved := l.reserved[key]; !isReserved {
			count(h)
		}
	}
	for key, h := range l.reserved {
		// What a call is giving back is not free until the call has succeeded.
		h.memory = max(h.memory, l.held[key].memory)
		count(h)
	}
	return own, all
}

func (h *holding) add(other holding) {
	h.sandboxes += other.sandboxes
	h.memory += other.memory
	h.disk += other.disk
}

// checkFit looks only at what grows, so a tenant above a ceiling that was lowered can still come down.
func (l *ledger) checkFit(t *tenancy, before, wanted holding) error {
	own, all := l.sums(t.name)
	own.add(holding{sandboxes: t.elsewhere.Sandboxes, memory: t.elsewhere.MemoryBytes, disk: t.elsewhere.DiskBytes})
	sandboxes := int64(wanted.sandboxes - before.sandboxes)
	memory := wanted.memory - before.memory
	disk := wanted.disk - before.disk
	exceeds := func(ceiling, used, more int64) bool { return ceiling > 0 && more > 0 && more > ceiling-used }
	mine := t.ceilings.Own
	host := t.ceilings.Host
	switch {
	case exceeds(int64(mine.Sandboxes), int64(own.sandboxes), sandboxes):
		return Errorf(ErrCeiling, "this key is at its ceiling of %d sandboxes, paused ones included; kill one",
			mine.Sandboxes)
	case exceeds(mine.Memory.Bytes(), own.memory, memory):
		return Errorf(ErrCeiling, "%v more memory would pass this key's ceiling of %v; kill a sandbox, or ask for less",
			units.Bytes(memory), mine.Memory)
	case exceeds(mine.Disk.Bytes(), own.disk, disk):
		const problem = "%s more disk would pass this key's ceiling of %v; " +
			"kill a sandbox, delete a snapshot or a template, or ask the operator for a larger --max-disk"
		return Errorf(ErrCeiling, problem, units.Bytes(disk).Rounded(), mine.Disk)
	case exceeds(int64(host.Sandboxes), int64(all.sandboxes), sandboxes):
		return Errorf(ErrBusy, "the host has no room for another sandbox; try again later")
	case exceeds(host.Memory.Bytes(), all.memory, memory):
		return Errorf(ErrBusy, "the host has no room for %v more memory; try again later", units.Bytes(memory))
	}
	return nil
}

// Admit counts one call against a tenant's rate. A second's worth may come at once.
func (s *Service) Admit(_ context.Context, who Principal) error {
	if who.tenant == nil {
		return who.mayManage()
	}
	perSecond := who.tenant.ceilings.Own.Rate
	if perSecond == 0 {
		return nil
	}
	fresh := rate.NewLimiter(rate.Limit(perSecond), int(math.Ceil(perSecond)))
	stored, _ := s.ledger.limiters.LoadOrStore(who.tenant.name, fresh)
	limiter := stored.(*rate.Limiter)
	if limiter.Limit() != fresh.Limit() {
		limiter.SetLimit(fresh.Limit())
		limiter.SetBurst(fresh.Burst())
	}
	if !limiter.Allow() {
		return Errorf(ErrCeiling, "this key is over its rate of %v calls a second", perSecond)
	}
	return nil
}

// Holdings are sums over sandboxes, snapshots and uploads.
type Holdings struct {
	Sandboxes   int   `json:"sandboxes"`
	MemoryBytes int64 `json:"memoryBytes"`
	DiskBytes   int64 `json:"diskBytes"`
}

// Plus adds two sums.
func (h Holdings) Plus(other Holdings) Holdings {
	h.Sandboxes += other.Sandboxes
	h.MemoryBytes += other.MemoryBytes
	h.DiskBytes += other.DiskBytes
	return h
}

// Holdings sums what a tenant holds. For the operator, it sums what all tenants do.
func (s *Service) Holdings(ctx context.Context, who Principal) (Holdings, error) {
	if err := who.mayOwn(); err != nil {
		return Holdings{}, err
	}
	s.ledger.mu.Lock()
	defer s.ledger.mu.Unlock()
	err := s.refreshLedger(ctx, ledgerLife)
	sum, all := s.ledger.sums(who.TenantName())
	if who.tenant == nil {
		sum = all
	}
	return Holdings{Sandboxes: sum.sandboxes, MemoryBytes: sum.memory, DiskBytes: sum.disk}, err
}
