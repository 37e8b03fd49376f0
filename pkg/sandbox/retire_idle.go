package sandbox

import "context"

// RetireIfIdle is Retire for housekeeping: it leaves a sandbox that has a process or a call, whoever began it.
// It fails as StopIfIdle does.
func (s *Sandbox) RetireIfIdle(ctx context.Context) (bool, error) {
	if _, err := s.StopIfIdle(ctx, 0); err != nil {
		return false, err
	}
	held, err := s.lock(ctx)
	if err != nil {
		return false, err
	}
	defer held.release()
	// A start needs the lock, so a sandbox that does not run at this point stays so.
	if state := s.refreshed().state(); state == StateRunning || state == StatePaused {
		return false, nil
	}
	return s.retire(ctx)
}
