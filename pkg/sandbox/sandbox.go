package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// stopGrace is how long Stop waits between SIGTERM and SIGKILL.
const stopGrace = 3 * time.Second

// Sandbox is a handle of one build of a sandbox. It holds nothing open.
// It sees each Update, whoever made it. After a rebuild its methods return ErrRebuilt.
type Sandbox struct {
	m      *Manager
	record *record
	entry  entry
	build  build
	action Action
	reason string
}

func (m *Manager) handle(rec *record) *Sandbox {
	e := m.entry(rec.Name)
	return &Sandbox{m: m, record: rec, entry: e, build: m.build(e, rec.ID)}
}

// refreshed returns a handle with the stored record, which an Update may have changed since this
// handle was made. A handle's own record never changes, so that goroutines can share it.
func (s *Sandbox) refreshed() *Sandbox {
	stored, err := s.entry.read()
	if err != nil || stored.ID != s.ID() {
		return s // the call that follows finds out what became of the build
	}
	return s.withRecord(stored)
}

func (s *Sandbox) withRecord(rec *record) *Sandbox {
	other := *s
	other.record = rec
	return &other
}

// Name returns the sandbox's name.
func (s *Sandbox) Name() string { return s.record.Name }

// ID returns the build's id.
func (s *Sandbox) ID() string { return s.record.ID }

// Outcome says what the Create that returned this handle did, and why. It is empty after Get.
func (s *Sandbox) Outcome() (action Action, reason string) { return s.action, s.reason }

// Info describes the build as it is now. One that was rebuilt or removed is StateDead.
func (s *Sandbox) Info() Info {
	s = s.currentWithoutWaiting()
	set := s.record.Settings
	info := Info{
		Name: s.Name(), ID: s.ID(), State: s.state(), Limits: set.limits(),
		Image: set.Image.Ref, ImageDigest: set.Image.Digest, ReadOnly: set.ReadOnly,
		Env: append([]string{}, set.Env...), Mounts: append([]Mount{}, set.Mounts...), CapAdd: append([]string{}, set.CapAdd...),
		AllowPrivateNet: slices.Clone(set.AllowPrivateNet),
		IdleTimeoutMs:   set.IdleTimeout.Milliseconds(), MaxLifetimeMs: set.MaxLifetime.Milliseconds(),
		CreatedAt: s.record.CreatedAt, Temporary: s.record.Temporary, Workspace: s.entry.workspace(s.record.WorkspaceID),
	}
	if info.State == StateRunning || info.State == StatePaused {
		var agent agentInfo
		s.build.load(agentFile, &agent)
		info.AgentPID, info.Address = agent.PID, agent.Address
	}
	return info
}

func (s *Sandbox) expired() bool {
	lifetime := s.record.Settings.MaxLifetime
	return lifetime > 0 && time.Since(s.record.CreatedAt) >= lifetime
}

func (s *Sandbox) state() State {
	if s.expired() {
		return StateExpired
	}
	state := s.build.state()
	if state == StateRunning && s.build.resources().Cgroup.Frozen() {
		return StatePaused
	}
	return state
}

func (s *Sandbox) notRunning(state State) error {
	switch state {
	case StateStopped:
		return errorOf(ErrNotRunning, "sandbox %q is stopped; the next `nativesandbox exec` or `create` starts it", s.Name())
	case StateExpired:
		return errorOf(ErrNotRunning, "sandbox %q is past its lifetime; `nativesandbox create %[1]s` rebuilds it with all its files", s.Name())
	}
	return errorOf(ErrNotRunning, "sandbox %q is dead, after a reboot or a killed agent; `nativesandbox create %[1]s` rebuilds it with all its files", s.Name())
}

// limitsLost means that a running sandbox failed the check of its limits. Only a new build will do.
type limitsLost struct{ cause error }

func (l limitsLost) Error() string { return "its limit check failed (" + l.cause.Error() + ")" }
func (l limitsLost) Unwrap() error { return ErrNotRunning }

// verifyLimits reads the recorded limits back from the kernel.
func (s *Sandbox) verifyLimits() error {
	group := s.build.resources().Cgroup
	if len(group.Dirs) == 0 {
		return limitsLost{errNoCgroup}
	}
	if s.hasPendingUpdate() {
		return limitsLost{errors.New("an interrupted update could be neither finished nor undone")}
	}
	if err := group.Verify(s.record.Settings.cgroupLimits()); err != nil {
		return limitsLost{err}
	}
	return nil
}

// lock takes the name's lock, provided that this is still its build.
func (s *Sandbox) lock(ctx context.Context) (lock, error) {
	held, err := s.entry.lock(ctx, false)
	if err != nil {
		return lock{}, err
	}
	if err := s.checkCurrent(); err != nil {
		held.release()
		return lock{}, err
	}
	_ = s.finishUpdate(ctx, held) // one that is stuck must not keep Stop or Remove from ending it
	return held, nil
}

func (s *Sandbox) checkCurrent() error {
	current, err := s.entry.read()
	if err == nil && current.ID != s.ID() {
		return errorOf(ErrRebuilt, "sandbox %q was rebuilt meanwhile; try again with its new build", s.Name())
	}
	return err
}

// Stop ends the sandbox's processes, with SIGTERM and 3 seconds later SIGKILL.
// Its files and its id stay, and the next command or Create starts it again.
func (s *Sandbox) Stop(ctx context.Context) error { return s.StopWithin(ctx, stopGrace) }

// StopWithin is Stop with another wait between SIGTERM and SIGKILL. With none, there is no SIGTERM.
func (s *Sandbox) StopWithin(ctx context.Context, wait time.Duration) error {
	held, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer held.release()
	// A rebuild that was killed may have left the build before this one running.
	if _, err := s.m.tidy(ctx, s.entry, s.record, agentproto.StatusRebuilt); err != nil {
		return err
	}
	if err := s.build.mark(agentproto.StatusStopped); err != nil {
		return classify(err)
	}
	if group := s.build.resources().Cgroup; len(group.Dirs) > 0 && wait > 0 {
		grace, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		_ = group.Terminate(grace) // halt kills what is left
	}
	return s.build.halt(context.WithoutCancel(ctx), agentproto.StatusStopped)
}

// Pause freezes the sandbox's processes. They keep their memory, and new commands are refused.
func (s *Sandbox) Pause(ctx context.Context) error {
	return s.whileRunning(ctx, func() error { return s.build.resources().Cgroup.Freeze(ctx) })
}

// Resume undoes Pause.
func (s *Sandbox) Resume(ctx context.Context) error {
	return s.whileRunning(ctx, func() error {
		// The time that it was paused does not count as idle.
		if hold, err := s.refreshed().keepAwake(ctx); err == nil {
			defer hold.release()
		}
		return s.build.resources().Cgroup.Thaw()
	})
}

func (s *Sandbox) whileRunning(ctx context.Context, do func() error) error {
	held, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer held.release()
	if state := s.refreshed().state(); state != StateRunning && state != StatePaused {
		return s.notRunning(state)
	}
	return do()
}

// Stats reads the kernel's counters. Those of a sandbox that does not run are zero.
func (s *Sandbox) Stats(context.Context) (Stats, error) {
	s = s.currentWithoutWaiting()
	stats := Stats{Name: s.Name(), Limits: s.record.Settings.limits()}
	usage, err := s.build.resources().Cgroup.Usage()
	if stats.State = s.state(); stats.State != StateRunning && stats.State != StatePaused {
		return stats, s.checkCurrent()
	}
	if err != nil {
		return stats, fmt.Errorf("read the counters of sandbox %q: %w", s.Name(), err)
	}
	stats.MemoryBytes, stats.Pids, stats.CPUTimeMs = usage.Memory.Bytes(), usage.Pids, usage.CPUTime.Milliseconds()
	stats.Periods, stats.ThrottledPeriods, stats.ThrottledMs = usage.Periods, usage.ThrottledPeriods, usage.Throttled.Milliseconds()
	if stats.BlockedConnections, err = s.blockedConnections(); err != nil {
		return stats, fmt.Errorf("read the counters of sandbox %q: %w", s.Name(), err)
	}
	return stats, nil
}

// Remove ends the sandbox and deletes it, workspace included. If it is already gone, that is no error.
func (s *Sandbox) Remove(ctx context.Context) error {
	defer s.m.letGo(s.ID())
	held, err := s.lock(ctx)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	defer held.release()
	return s.m.erase(ctx, s.entry)
}
