package sandbox

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// Create returns a running sandbox that meets or exceeds spec: the one of that
// name if it does, and otherwise a new build. That keeps every file, or none if spec.Replace is set.
// On another image it goes on with only the workspace, and on another snapshot with nothing, and then
// OldFiles names a snapshot of all that it had. If it fails, no file is lost.
func (m *Manager) Create(ctx context.Context, spec Spec) (*Sandbox, error) {
	sb, err := m.create(ctx, spec, false)
	return sb, build.Classify(err)
}

func (m *Manager) create(ctx context.Context, spec Spec, temporary bool) (*Sandbox, error) {
	want, err := m.resolve(ctx, spec)
	if err != nil {
		return nil, err
	}
	if m.pool == nil {
		return m.provideCold(ctx, want, temporary)
	}
	return m.provideFromPool(ctx, want, temporary)
}

func (m *Manager) provide(ctx context.Context, want request, temporary bool) (*Sandbox, error) {
	e := m.host.Records.Entry(want.Name)
	held, err := e.Lock(ctx, true)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	if want.Replace && want.Network == "" && e.IsDamaged() {
		want.Network = NetworkNone // it may have been offline
	}
	old, err := m.currentForCreate(ctx, e, want.Replace, temporary)
	if err != nil {
		return nil, err
	}
	if old != nil && want.parent != nil && !want.Replace {
		return nil, nameTaken(want.Name)
	}
	var existing *records.Settings
	var state State
	if old != nil {
		old = m.host.Settled(ctx, held, old)
		existing = &old.Settings
		state = State(m.host.Build(old).State())
	}
	decided := reconcile(existing, state, want)
	if decided.action == Reused {
		sb := m.handle(old)
		err := sb.build.Reuse(ctx, held)
		if err == nil {
			err = sb.addLabels(ctx, held, want.Labels)
		}
		if !errors.Is(err, ErrNotRunning) {
			return sb.decided(decided, err)
		}
		decided = reconcile(existing, StateDead, want)
		if lost, ok := errors.AsType[build.LimitsLostError](err); ok {
			decided.reason = lost.Error()
		}
	}
	var previous *build.Build // whose files it keeps
	if old != nil && !want.Replace {
		previous = m.host.Build(old)
	}
	takenOver := previous
	if want.snapshot != nil && previous != nil && previous.Record.Settings.From.ID != want.snapshot.ID {
		takenOver = nil
	}
	rec := newRecord(want.Name, decided.settings, takenOver)
	rec.Temporary = temporary
	if want.snapshot != nil && takenOver == nil {
		rec.Stacks = want.snapshot.Stacks
	}
	sb := m.handle(rec)
	if previous != nil && (takenOver == nil || !rec.HasImageOf(previous.Record)) {
		return sb.decided(decided, sb.switchKeepingFiles(ctx, held, previous, takenOver != nil))
	}
	return sb.decided(decided, sb.build.SwitchTo(ctx, held, previous))
}

func (s *Sandbox) decided(d decision, err error) (*Sandbox, error) {
	if err != nil {
		return nil, err
	}
	s.action = d.action
	s.reason = d.reason
	return s, nil
}

// resolve checks a Spec and finds what it names, before anything is locked.
func (m *Manager) resolve(ctx context.Context, spec Spec) (want request, err error) {
	if err := records.CheckName(spec.Name); err != nil {
		return want, err
	}
	if p := spec.Preparation; p != nil && (p.Key == "" || p.Do == nil) {
		return want, errorOf(ErrInvalid, "a Preparation needs both its Key and its Do")
	}
	want.Spec, err = normalize(spec)
	if err != nil {
		return want, err
	}
	want.reach, err = newReach(spec.AllowHosts, spec.DenyNet, spec.Secrets, spec.Publish)
	if err != nil {
		return want, err
	}
	want.Mounts, err = m.resolveMounts(spec.Mounts)
	if err != nil {
		return want, err
	}
	if spec.From != "" && spec.Image != "" {
		return want, errorOf(ErrInvalid, "a snapshot has its own image; name a snapshot or an image, not both")
	}
	if spec.From != "" {
		want.snapshot, err = m.resolveFrom(spec)
		return want, err
	}
	if spec.Image != "" {
		store, err := m.host.Images()
		if err != nil {
			return want, err
		}
		want.image, err = store.Resolve(ctx, spec.Image)
		if err != nil {
			return want, err
		}
		want.snapshot, err = store.SnapshotIn(want.image)
		return want, err
	}
	return want, nil
}

// currentForCreate finishes what an interrupted call left, and returns the record that stands, if any.
func (m *Manager) currentForCreate(
	ctx context.Context, e records.Entry, replace, temporary bool,
) (*records.Record, error) {
	old, err := e.Read()
	switch {
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrDamaged) && replace && !temporary:
	case err != nil:
		return nil, err
	case old.Temporary && !e.HasOwner():
	case old.Temporary || temporary:
		return nil, errorOf(ErrInvalid, "the name %q is taken, and a throwaway sandbox cannot share one; "+
			"choose another", e.Name)
	default:
		_, err := m.host.RemoveLeftovers(ctx, e, old, agentproto.StatusRebuilt)
		return old, err
	}
	if err := e.Disown(); err != nil {
		_ = os.Remove(e.Dir) // if it is only the one that lock made
		return nil, err
	}
	_, err = m.host.RemoveLeftovers(ctx, e, nil, agentproto.StatusRemoved)
	return nil, err
}

// newRecord describes a new build. It takes over the files of the previous one, if any,
// unless they must move to a disk of another size.
func newRecord(name string, wanted records.Settings, previous *build.Build) *records.Record {
	id := records.NewID()
	rec := &records.Record{
		Version: records.Version, Name: name, ID: id, WorkspaceID: id, OverlayID: id,
		CreatedAt: time.Now().UTC(), Settings: wanted,
	}
	if previous == nil {
		return rec
	}
	if rec.HasImageOf(previous.Record) {
		rec.Stacks = previous.Record.Stacks
	} else if previous.Record.HasStackedWorkspace() {
		rec.Stacks = rootfs.Stacks{rootfs.WorkspacePart: previous.Record.Stacks[rootfs.WorkspacePart]}
	}
	if previous.Record.Settings.DiskBytes != wanted.DiskBytes {
		return rec
	}
	rec.WorkspaceID = previous.Record.WorkspaceID
	if rec.HasImageOf(previous.Record) {
		rec.OverlayID = previous.Record.OverlayID
	}
	return rec
}
