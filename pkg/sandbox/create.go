package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/agentproto"
)

// Create returns a running sandbox that meets or exceeds spec: the one of that
// name if it does, and otherwise a new build, which keeps the workspace unless
// spec.Replace is set. If it fails, what had the name is as it was.
func (m *Manager) Create(ctx context.Context, spec Spec) (*Sandbox, error) {
	sb, err := m.create(ctx, spec, false)
	return sb, classify(err)
}

func (m *Manager) create(ctx context.Context, spec Spec, temporary bool) (*Sandbox, error) {
	want, err := m.resolve(ctx, spec)
	if err != nil {
		return nil, err
	}
	e := m.entry(spec.Name)
	held, err := e.lock(ctx, true)
	if err != nil {
		return nil, err
	}
	defer held.release()
	old, err := m.currentForCreate(ctx, e, want.Replace, temporary)
	if err != nil {
		return nil, err
	}
	var existing *settings
	var state State
	if old != nil {
		old = m.settled(ctx, held, old)
		existing, state = &old.Settings, m.handle(old).state()
	}
	decided := reconcile(existing, state, want)
	if decided.action == Reused {
		sb := m.handle(old)
		err := sb.reuse(ctx, held)
		if !errors.Is(err, ErrNotRunning) {
			return sb.decided(decided, err)
		}
		decided = reconcile(existing, StateDead, want)
		if lost, ok := errors.AsType[limitsLost](err); ok {
			decided.reason = lost.Error()
		}
	}
	rec := &record{Version: recordVersion, Name: spec.Name, ID: newID(), CreatedAt: time.Now().UTC(), Temporary: temporary, Settings: decided.settings}
	var copyFrom *Sandbox // a disk of another size is a new one
	if rec.WorkspaceID = rec.ID; old != nil && !want.Replace {
		if old.Settings.DiskBytes == rec.Settings.DiskBytes {
			rec.WorkspaceID = old.WorkspaceID
		} else {
			copyFrom = m.handle(old)
		}
	}
	sb := m.handle(rec)
	return sb.decided(decided, sb.switchTo(ctx, held, copyFrom))
}

func (s *Sandbox) decided(d decision, err error) (*Sandbox, error) {
	if err != nil {
		return nil, err
	}
	s.action, s.reason = d.action, d.reason
	return s, nil
}

// resolve checks a Spec and finds what it names, before anything is locked.
func (m *Manager) resolve(ctx context.Context, spec Spec) (want request, err error) {
	if err := checkName(spec.Name); err != nil {
		return want, err
	}
	if want.Spec, err = normalize(spec); err != nil {
		return want, err
	}
	if want.Mounts, err = m.resolveMounts(spec.Mounts); err != nil {
		return want, err
	}
	if spec.Image != "" {
		store, err := m.store()
		if err != nil {
			return want, err
		}
		if want.image, err = store.Resolve(ctx, spec.Image); err != nil {
			return want, err
		}
	}
	return want, nil
}

// currentForCreate finishes what an interrupted call left, and returns the record that stands, if any.
func (m *Manager) currentForCreate(ctx context.Context, e entry, replace, temporary bool) (*record, error) {
	old, err := e.read()
	switch {
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrDamaged) && replace && !temporary:
	case err != nil:
		return nil, err
	case old.Temporary && !e.hasOwner():
	case old.Temporary || temporary:
		return nil, errorOf(ErrInvalid, "the name %q is taken, and a throwaway sandbox cannot share one; choose another", e.name)
	default:
		_, err := m.tidy(ctx, e, old, agentproto.StatusRebuilt)
		return old, err
	}
	if err := e.disown(); err != nil {
		_ = os.Remove(e.dir) // if it is only the one that lock made
		return nil, err
	}
	_, err = m.tidy(ctx, e, nil, agentproto.StatusRemoved)
	return nil, err
}

// reuse wakes the sandbox, restarts its idle clock and proves its limits again.
func (s *Sandbox) reuse(ctx context.Context, held lock) error {
	call, err := s.callLocked(ctx, held, agentproto.Request{Op: agentproto.OpHold}, nil)
	if err != nil {
		return err
	}
	defer call.close()
	agentproto.CloseAll(call.files)
	return s.verifyLimits()
}

// switchTo starts this build beside the recorded one, records it in one step,
// and only then removes whichever of the two the record does not name.
func (s *Sandbox) switchTo(ctx context.Context, held lock, copyFrom *Sandbox) error {
	err := s.record.Settings.check()
	if err == nil && s.record.Temporary {
		err = s.own()
	}
	if err == nil {
		var done func()
		done, err = s.makeDisk(ctx, copyFrom)
		defer done()
	}
	if err == nil {
		err = s.start(ctx, held)
	}
	if err == nil {
		err = s.entry.commit(s.record)
	}
	ctx = context.WithoutCancel(ctx)
	if err == nil {
		if _, err := s.m.tidy(ctx, s.entry, s.record, agentproto.StatusRebuilt); err != nil {
			return fmt.Errorf("sandbox %q is rebuilt, but its old build remains: %w; `nativesandbox sweep` tries again", s.Name(), err)
		}
		return nil
	}
	s.m.letGo(s.ID())
	standing, undoErr := s.entry.read()
	if errors.Is(undoErr, ErrNotFound) {
		undoErr = s.m.erase(ctx, s.entry)
	} else if undoErr == nil {
		_, undoErr = s.m.tidy(ctx, s.entry, standing, agentproto.StatusRebuilt)
	}
	return errors.Join(err, undoErr)
}
