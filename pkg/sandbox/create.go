package sandbox

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// Create returns a running sandbox that meets or exceeds spec: the one of that
// name if it does, and otherwise a new build. That keeps every file, or only the workspace
// if the image is another, or none if spec.Replace is set. If it fails, no file is lost.
func (m *Manager) Create(ctx context.Context, spec Spec) (*Sandbox, error) {
	sb, err := m.create(ctx, spec, false)
	return sb, build.Classify(err)
}

func (m *Manager) create(ctx context.Context, spec Spec, temporary bool) (*Sandbox, error) {
	want, err := m.resolve(ctx, spec)
	if err != nil {
		return nil, err
	}
	e := m.host.Records.Entry(spec.Name)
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
	rec := newRecord(spec.Name, decided.settings, previous)
	rec.Temporary = temporary
	sb := m.handle(rec)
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
	want.Spec, err = normalize(spec)
	if err != nil {
		return want, err
	}
	want.Mounts, err = m.resolveMounts(spec.Mounts)
	if err != nil {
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
	if previous == nil || previous.Record.Settings.DiskBytes != wanted.DiskBytes {
		return rec
	}
	rec.WorkspaceID = previous.Record.WorkspaceID
	if rec.HasImageOf(previous.Record) {
		rec.OverlayID = previous.Record.OverlayID
	}
	return rec
}
