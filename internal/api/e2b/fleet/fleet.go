// Package fleet gives the tenants' sandboxes what E2B's have: tokens, metadata, a timeout, pausing and a log.
// All of that is in a record beside each sandbox, so a server that is killed loses none of it.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// ErrConflict means that a sandbox is paused where it must run, or the reverse.
var ErrConflict = errors.New("the sandbox is in another state")

// Options say where a fleet lives.
type Options struct {
	Service *api.Service
	Dir     string // the service's folder
	Node    ids.Node
	// Principal returns a tenant with the ceilings that it has at that moment.
	Principal func(tenant string) api.Principal
	// KeyHashes lists the keys that a tenant has at that moment.
	KeyHashes func(tenant string) []string
	// Policy is any text that changes with the operator's network policy.
	Policy string
	Log    *slog.Logger
}

// Fleet is the sandboxes of all tenants. It is safe for concurrent use.
type Fleet struct {
	Options

	mu       sync.Mutex
	members  map[string]*member
	creating map[idempotentCall]chan struct{}
}

// member is one sandbox. The fleet's lock guards its fields, and only the holder of turn writes its record.
type member struct {
	turn     chan struct{} // holds a value while a call changes the sandbox
	record   Record
	halted   chan struct{} // closed while the service has it paused, and once it is being killed
	isHalted bool
	timer    *time.Timer
	samples  []Sample
}

// View is a sandbox at one moment.
type View struct {
	Record
	Paused bool
	Limits sandbox.Limits
}

func (f *Fleet) path(id string) string { return stored.Path(filepath.Join(f.Dir, "sandboxes"), id) }

func notFound(id string) error {
	return api.Errorf(sandbox.ErrNotFound, "sandbox %.80q was not found", id)
}

func (f *Fleet) add(record Record) *member {
	m := &member{turn: make(chan struct{}, 1), record: record, halted: make(chan struct{})}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.members[record.ID] = m
	m.timer = time.AfterFunc(time.Until(record.EndAt), func() { f.expire(m) })
	m.setHalted(record.Suspended)
	return m
}

// setHalted needs the fleet's lock.
func (m *member) setHalted(isHalted bool) {
	if isHalted && !m.isHalted {
		close(m.halted)
	}
	if !isHalted && m.isHalted {
		m.halted = make(chan struct{})
	}
	m.isHalted = isHalted
}

func (f *Fleet) setHalted(m *member, isHalted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m.setHalted(isHalted)
}

func (f *Fleet) recordOf(m *member) Record {
	f.mu.Lock()
	defer f.mu.Unlock()
	return m.record
}

func (f *Fleet) member(id string) *member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.members[id]
}

func (f *Fleet) allMembers() []*member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.members))
}

// memberOf does not tell a tenant that another's sandbox exists.
func (f *Fleet) memberOf(who api.Principal, id string) (*member, error) {
	m := f.member(id)
	if m == nil || f.recordOf(m).Tenant != who.TenantName() {
		return nil, notFound(id)
	}
	return m, nil
}

// save stores a changed record, and sets the sandbox's timer by it. It needs the member's turn.
func (f *Fleet) save(m *member, record Record) error {
	if err := stored.Write(f.path(record.ID), record); err != nil {
		return err
	}
	f.remember(m, record)
	return nil
}

func (f *Fleet) remember(m *member, record Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m.record = record
	m.setHalted(record.Suspended)
	m.timer.Reset(time.Until(record.EndAt))
}

// forget drops the record of a sandbox that is gone. It needs the member's turn.
func (f *Fleet) forget(m *member) error {
	f.mu.Lock()
	id := m.record.ID
	delete(f.members, id)
	m.setHalted(true)
	m.timer.Stop()
	f.mu.Unlock()
	return stored.Remove(f.path(id))
}

// change is one call's turn with a sandbox.
type change struct {
	*Fleet
	ctx    context.Context // does not end with the call, so that a client which hangs up leaves nothing half done
	who    api.Principal
	member *member
	record Record
	info   sandbox.Info
}

// take waits until no other call is changing a sandbox, and then calls do.
func (f *Fleet) take(ctx context.Context, m *member, do func(*change) error) error {
	select {
	case m.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-m.turn }()
	record := f.recordOf(m)
	if f.member(record.ID) == nil {
		return notFound(record.ID)
	}
	c := &change{Fleet: f, ctx: context.WithoutCancel(ctx), who: f.Principal(record.Tenant), member: m, record: record}
	var err error
	c.info, err = f.Service.Inspect(c.ctx, c.who, record.target(), api.NoValues)
	if errors.Is(err, sandbox.ErrNotFound) { // the operator removed it
		return errors.Join(err, f.forget(m))
	}
	if err != nil {
		return err
	}
	return do(c)
}

// takeOwn is take for a tenant's call.
func (f *Fleet) takeOwn(ctx context.Context, who api.Principal, id string, do func(*change) error) error {
	m, err := f.memberOf(who, id)
	if err != nil {
		return err
	}
	return f.take(ctx, m, do)
}

func (c *change) isRunning() bool { return c.info.State == sandbox.StateRunning }

func (c *change) mustRun() error {
	if !c.isRunning() {
		return api.Errorf(ErrConflict, "sandbox %q is paused; connect to it first", c.record.ID)
	}
	return nil
}

func (c *change) commit(event string) error {
	c.record.note(event)
	return c.save(c.member, c.record)
}

// viewOf believes the kernel, unless a call is at work: a snapshot, for one, freezes the sandbox for a moment.
func (f *Fleet) viewOf(m *member, info sandbox.Info) View {
	view := View{Record: f.recordOf(m), Paused: info.State != sandbox.StateRunning, Limits: info.Limits}
	if len(m.turn) > 0 && info.State == sandbox.StatePaused {
		view.Paused = view.Suspended
	}
	return view
}

// Get describes one of a tenant's sandboxes.
func (f *Fleet) Get(ctx context.Context, who api.Principal, id string) (View, error) {
	m, err := f.memberOf(who, id)
	if err != nil {
		return View{}, err
	}
	info, err := f.Service.Inspect(ctx, who, api.Named(id), api.NoValues)
	return f.viewOf(m, info), err
}

// List describes a tenant's sandboxes, in no order.
func (f *Fleet) List(ctx context.Context, who api.Principal) ([]View, error) {
	var views []View
	for _, m := range f.allMembers() {
		view, err := f.Get(ctx, who, f.recordOf(m).ID)
		if err == nil {
			views = append(views, view)
		} else if !errors.Is(err, sandbox.ErrNotFound) && !errors.Is(err, sandbox.ErrDamaged) {
			return nil, err
		}
	}
	return views, nil
}
