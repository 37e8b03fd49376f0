package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/warm"
)

// MaxPool is the largest Options.Pool.
const MaxPool = 256

// spareDiskShare keeps a full pool's disks, which take their space at once, within an eighth of what is free.
const spareDiskShare = 8

// Warm has the pool keep count spares for a Create like spec, and waits until it has them. It keeps fewer if other
// kinds of request need their share. The name, limits, variables, labels, lifetimes, secrets and ports may differ.
//
// Without Warm, a kind of request gets spares from its second time, and loses them after some minutes with none.
func (m *Manager) Warm(ctx context.Context, spec Spec, count int) error {
	if m.pool == nil || count < 0 {
		return errorOf(ErrInvalid, "cannot keep %d spares; set Options.Pool, and ask for 0 or more", count)
	}
	if len(spec.Mounts) > 0 {
		return errorOf(ErrInvalid, "a sandbox with mounts cannot be started ahead, since their sources may change")
	}
	spec.Name = "spare"
	want, err := m.resolve(ctx, spec)
	if err != nil {
		return build.Classify(err)
	}
	return build.Classify(m.pool.Keep(ctx, m.kindOf(want, false), count))
}

// Close removes the pool's spares. The manager's sandboxes stay, and it works on with no pool.
func (m *Manager) Close() error {
	if m.pool == nil {
		return nil
	}
	return m.pool.Close()
}

// Pooled reports whether the Create or Temporary that returned this handle took a spare.
func (s *Sandbox) Pooled() bool { return s.pooled }

func (m *Manager) openPool(size int) {
	m.pool = warm.New[*build.Spare](size)
	m.poolSize = size
	_ = m.host.SweepSpares(context.Background()) // Sweep reports those that stay
}

// provideFromPool is provideCold that takes a spare for a new name, if one matches.
func (m *Manager) provideFromPool(ctx context.Context, want request, temporary bool) (*Sandbox, error) {
	// A spare would show what was at the source of a mount when it started.
	if len(want.Mounts) > 0 || !m.host.Records.Entry(want.Name).IsVacant() {
		return m.provideCold(ctx, want, temporary)
	}
	defer m.pool.Refill()
	spare, ok := m.pool.Take(m.kindOf(want, temporary))
	if !ok {
		return m.provideCold(ctx, want, temporary)
	}
	claimed, err := spare.Claim(ctx, *firstRecord(want, temporary))
	if err != nil {
		_ = spare.Discard()
		return m.provideCold(ctx, want, temporary) // if the request is at fault, this says how
	}
	sb := &Sandbox{m: m, build: claimed, pooled: true}
	return sb.decided(reconcile(nil, "", want), nil)
}

// firstRecord describes the build of a name that nothing has.
func firstRecord(want request, temporary bool) *records.Record {
	rec := newRecord(want.Name, newSettings(want), nil)
	rec.Temporary = temporary
	if want.snapshot != nil {
		rec.Stacks = want.snapshot.Stacks
	}
	return rec
}

// kindOf describes the spares that can serve a request. A setting that is not named here must match.
func (m *Manager) kindOf(want request, temporary bool) warm.Kind[*build.Spare] {
	model := *firstRecord(want, temporary)
	model.Settings = model.Settings.WithoutPortsOrSecrets()
	model.Settings.Env = nil
	model.Settings.Labels = nil
	model.Settings.IdleTimeout = 0
	model.Settings.MaxLifetime = 0

	fixed := records.Record{Temporary: model.Temporary, Stacks: model.Stacks, Settings: model.Settings}
	fixed.Settings.MemoryBytes = 0
	fixed.Settings.CPUs = 0
	fixed.Settings.Pids = 0
	fixed.Settings.ShmBytes = 0
	key, _ := json.Marshal(fixed) // a record always has a JSON form
	preparation := want.Preparation
	if preparation != nil {
		key = append(key, preparation.Key...)
	}

	start := func(ctx context.Context) (*build.Spare, error) { return m.startSpare(ctx, model, preparation) }
	return warm.Kind[*build.Spare]{Key: string(key), Start: start, Model: model.Settings}
}

func (m *Manager) startSpare(ctx context.Context, model records.Record, p *Preparation) (*build.Spare, error) {
	if err := m.checkRoomForSpare(model.Settings.DiskBytes); err != nil {
		return nil, err
	}
	spare, err := m.host.StartSpare(ctx, model)
	if err != nil || p == nil {
		return spare, err
	}
	sb := &Sandbox{m: m, build: spare.Build()}
	if err := sb.prepare(ctx, p); err != nil {
		return nil, errors.Join(err, spare.Discard())
	}
	return spare, nil
}

func (m *Manager) checkRoomForSpare(diskBytes int64) error {
	root, err := os.Open(m.Root())
	if err != nil {
		return err
	}
	defer root.Close()
	disk, _, err := headroom.Of(int(root.Fd()))
	if err == nil && diskBytes >= (disk.Free-disk.Reserve)/spareDiskShare/int64(m.poolSize) {
		return errors.New("the state folder's disk has too little room for spares; free some, or keep fewer")
	}
	return err
}

// evictSpares removes the spares that hold an image or a snapshot which is to go, and counts them.
func (m *Manager) evictSpares(ctx context.Context, matches func(records.Settings) bool) (int, error) {
	if m.pool != nil {
		m.pool.Forget(func(model any) bool { return matches(model.(records.Settings)) })
	}
	return m.host.EvictSpares(ctx, matches)
}
