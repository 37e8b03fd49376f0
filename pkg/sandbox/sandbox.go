package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// stopGrace is how long Stop waits between SIGTERM and SIGKILL.
const stopGrace = 3 * time.Second

// Sandbox is a handle of one build of a sandbox. It holds nothing open.
// It sees each Update, whoever made it. After a rebuild its methods return ErrRebuilt.
type Sandbox struct {
	m      *Manager
	build  *build.Build
	action Action
	reason string
	pooled bool
	// oldFiles is the snapshot that a rebuild made.
	oldFiles string

	fileUser string // owns the files that its calls make; see AsUser
	// heldRoot is open, and ready for writes, for as long as a Preparation has this handle.
	heldRoot *confined.Root
}

func (m *Manager) handle(rec *records.Record) *Sandbox {
	return &Sandbox{m: m, build: m.host.Build(rec)}
}

// Name returns the sandbox's name.
func (s *Sandbox) Name() string { return s.build.Record.Name }

// ID returns the build's id.
func (s *Sandbox) ID() string { return s.build.Record.ID }

// Outcome says what the Create that returned this handle did, and why. It is empty after Get.
func (s *Sandbox) Outcome() (action Action, reason string) { return s.action, s.reason }

// Info describes the build as it is now. One that was rebuilt or removed is StateDead.
func (s *Sandbox) Info() Info {
	current := s.build.CurrentWithoutWaiting()
	rec := current.Record
	set := rec.Settings
	state := current.State()
	info := Info{
		Name:            rec.Name,
		ID:              rec.ID,
		State:           State(state),
		Limits:          limitsOf(set),
		Image:           set.Image.Ref,
		ImageDigest:     set.Image.Digest,
		From:            set.From.Snapshot,
		Env:             append([]string{}, set.Env...),
		Mounts:          publicMounts(set.Mounts),
		AllowPrivateNet: slices.Clone(set.AllowPrivateNet),
		AllowHosts:      slices.Clone(set.AllowHosts),
		DenyNet:         slices.Clone(set.DenyNet),
		Secrets:         publicSecrets(set.Secrets),
		Ports:           publicPorts(current.PublishedPorts()),
		ReadOnly:        set.ReadOnly,
		CapAdd:          append([]string{}, set.CapAdd...),
		CapDrop:         append([]string{}, set.CapDrop...),
		IdleTimeoutMs:   set.IdleTimeout.Milliseconds(),
		MaxLifetimeMs:   set.MaxLifetime.Milliseconds(),
		CreatedAt:       rec.CreatedAt,
		Labels:          maps.Clone(set.Labels),
		Temporary:       rec.Temporary,
		Workspace:       current.Entry.Workspace(rec.WorkspaceID),
		Layered:         rec.HasStackedWorkspace(),
	}
	if state.HasProcesses() {
		agent := current.Agent()
		info.AgentPID = agent.PID
		info.Address = agent.Address
	}
	return info
}

func limitsOf(set records.Settings) Limits {
	return Limits{
		MemoryBytes: set.MemoryBytes,
		CPUs:        set.CPUs,
		Pids:        set.Pids,
		Network:     Network(set.Network),
		ShmBytes:    set.ShmSize(),
		DiskBytes:   set.DiskBytes,
	}
}

// isOffline reports whether the sandbox has no network at this moment.
func (s *Sandbox) isOffline() bool {
	return s.build.Refreshed().Record.Settings.Network != records.NetworkBridge
}

// Stop ends the sandbox's processes, with SIGTERM and 3 seconds later SIGKILL.
// Its files and its id stay, and the next command or Create starts it again.
func (s *Sandbox) Stop(ctx context.Context) error { return s.StopWithin(ctx, stopGrace) }

// StopWithin is Stop with another wait between SIGTERM and SIGKILL. With none, there is no SIGTERM.
func (s *Sandbox) StopWithin(ctx context.Context, wait time.Duration) error {
	held, err := s.build.Lock(ctx)
	if err != nil {
		return err
	}
	defer held.Release()
	// A rebuild that was killed may have left the build before this one running.
	if _, err := s.m.host.RemoveLeftovers(ctx, s.build.Entry, s.build.Record, agentproto.StatusRebuilt); err != nil {
		return err
	}
	if err := s.build.Mark(agentproto.StatusStopped); err != nil {
		return build.Classify(err)
	}
	group := s.build.Resources().Cgroup
	if len(group.Dirs) > 0 && wait > 0 {
		grace, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		_ = group.Terminate(grace) // halt kills what is left
	}
	return s.build.Halt(context.WithoutCancel(ctx), agentproto.StatusStopped)
}

// Pause freezes the sandbox's processes. They keep their memory, and new commands are refused.
func (s *Sandbox) Pause(ctx context.Context) error {
	return s.whileRunning(ctx, func() error { return s.build.Resources().Cgroup.Freeze(ctx) })
}

// Resume undoes Pause.
func (s *Sandbox) Resume(ctx context.Context) error {
	return s.whileRunning(ctx, func() error {
		// The time that it was paused does not count as idle.
		if hold, err := s.build.Refreshed().KeepAwake(ctx); err == nil {
			defer hold.Release()
		}
		return s.build.Resources().Cgroup.Thaw()
	})
}

func (s *Sandbox) whileRunning(ctx context.Context, do func() error) error {
	held, err := s.build.Lock(ctx)
	if err != nil {
		return err
	}
	defer held.Release()
	if state := s.build.Refreshed().State(); !state.HasProcesses() {
		return s.build.NotRunning(state)
	}
	return do()
}

// Stats reads the kernel's counters. Those of a sandbox that does not run are zero.
func (s *Sandbox) Stats(context.Context) (Stats, error) {
	current := s.build.CurrentWithoutWaiting()
	usage, err := current.Resources().Cgroup.Usage()
	state := current.State()
	stats := Stats{Name: s.Name(), State: State(state), Limits: limitsOf(current.Record.Settings)}
	if !state.HasProcesses() {
		return stats, current.CheckCurrent()
	}
	if err != nil {
		return stats, fmt.Errorf("read the counters of sandbox %q: %w", s.Name(), err)
	}
	stats.MemoryBytes = usage.Memory.Bytes()
	stats.CacheBytes = usage.Cache.Bytes()
	stats.Pids = usage.Pids
	stats.CPUTimeMs = usage.CPUTime.Milliseconds()
	stats.Periods = usage.Periods
	stats.ThrottledPeriods = usage.ThrottledPeriods
	stats.ThrottledMs = usage.Throttled.Milliseconds()
	stats.BlockedConnections, err = current.BlockedConnections()
	if err != nil {
		return stats, fmt.Errorf("read the counters of sandbox %q: %w", s.Name(), err)
	}
	return stats, nil
}

// Remove ends the sandbox and deletes it, workspace included. If it is already gone, that is no error.
func (s *Sandbox) Remove(ctx context.Context) error {
	defer s.m.host.GiveUpOwnership(s.ID())
	held, err := s.build.Lock(ctx)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	defer held.Release()
	return s.m.host.Erase(ctx, s.build.Entry)
}
