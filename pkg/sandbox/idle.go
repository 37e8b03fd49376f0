package sandbox

import (
	"context"
	"errors"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// StopIfIdle stops the sandbox only if it has had no process, in the background or not, and no call from
// anyone for idleFor. It reports whether it did. A command that arrives at that moment either keeps the
// sandbox running or starts it again. A paused sandbox is not idle, and one that does not run is left alone.
//
// Asking does not restart the idle clock, nor do Info and Stats. If the sandbox was started by a release
// whose agent cannot tell, the error is ErrVersion.
func (s *Sandbox) StopIfIdle(ctx context.Context, idleFor time.Duration) (bool, error) {
	if idleFor < 0 {
		return false, errorOf(ErrInvalid, "idle time %v is negative; use 0 or more", idleFor)
	}
	held, err := s.lock(ctx)
	if err != nil {
		return false, err
	}
	defer held.release()
	return s.refreshed().stopIfIdleLocked(ctx, idleFor)
}

func (s *Sandbox) stopIfIdleLocked(ctx context.Context, idleFor time.Duration) (bool, error) {
	if s.state() != StateRunning {
		return false, nil
	}
	if !s.agentHas(agentproto.FeatureStopIfIdle) {
		return false, s.agentTooOld("tell whether it is idle")
	}
	answer, err := s.tryCall(ctx, agentproto.Request{Op: agentproto.OpStopIfIdle, IdleFor: idleFor}, nil)
	if err == nil {
		answer.close()
		return false, nil
	}
	if !agentIsGone(err) {
		return false, err
	}
	if s.state() != StateStopped { // it expired or died meanwhile
		return false, nil
	}
	return true, classify(s.build.halt(context.WithoutCancel(ctx), agentproto.StatusStopped))
}

// keepAwake restarts the idle clock and keeps the sandbox from idling until the hold is released.
// It does not start a stopped sandbox.
func (s *Sandbox) keepAwake(ctx context.Context) (*rootHold, error) {
	c, err := s.tryCall(ctx, agentproto.Request{Op: agentproto.OpHold}, nil)
	if err != nil {
		return nil, err
	}
	return holdOf(c)
}

func agentIsGone(err error) bool { return errors.Is(err, errUnheard) || errors.Is(err, ErrNotRunning) }
