package sandbox

import (
	"context"
	"errors"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// Create returns a running sandbox that meets or exceeds spec: the one of that
// name if it does, and otherwise a new build. That keeps every file, or only the workspace
// if the image is another, or none if spec.Replace is set. If it fails, no file is lost.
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
	if want.Replace && want.Network == "" && e.isDamaged() {
		want.Network = NetworkNone // it may have been offline
	}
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
	var previous *Sandbox // whose files it keeps
	if old != nil && !want.Replace {
		previous = m.handle(old)
	}
	sb := m.handle(newRecord(spec.Name, decided.settings, previous))
	sb.record.Temporary = temporary
	return sb.decided(decided, sb.switchTo(ctx, held, previous))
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
	s.stopIfOutdated(ctx)
	call, err := s.callLocked(ctx, held, agentproto.Request{Op: agentproto.OpHold}, nil)
	if err != nil {
		return err
	}
	defer call.close()
	agentproto.CloseAll(call.files)
	return s.verifyLimits()
}
