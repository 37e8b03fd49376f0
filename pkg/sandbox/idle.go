package sandbox

import (
	"context"
	"time"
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
	held, err := s.build.Lock(ctx)
	if err != nil {
		return false, err
	}
	defer held.Release()
	return s.build.Refreshed().StopIfIdleLocked(ctx, idleFor)
}

// RetireIfIdle is Retire for housekeeping: it leaves a sandbox that has a process or a call, whoever began it.
// It fails as StopIfIdle does.
func (s *Sandbox) RetireIfIdle(ctx context.Context) (bool, error) {
	if _, err := s.StopIfIdle(ctx, 0); err != nil {
		return false, err
	}
	held, err := s.build.Lock(ctx)
	if err != nil {
		return false, err
	}
	defer held.Release()
	// A start needs the lock, so a sandbox that does not run at this point stays so.
	if s.build.Refreshed().State().HasProcesses() {
		return false, nil
	}
	return s.build.Retire(ctx)
}
