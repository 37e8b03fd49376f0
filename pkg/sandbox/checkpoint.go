package sandbox

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// Checkpoint is a snapshot that has no name, and lasts until it is closed.
// If this process dies first, Sweep reclaims it.
type Checkpoint struct {
	draft *rootfs.Draft
}

// Checkpoint saves the sandbox's files as Snapshot does, for RollBack. Close it when done.
func (s *Sandbox) Checkpoint(ctx context.Context) (*Checkpoint, error) {
	draft, err := s.save(ctx)
	if err != nil {
		return nil, err
	}
	// After a roll back, a Create from the snapshot that the sandbox started from still reuses it.
	if from := s.build.Record.Settings.From; from.ID != "" {
		draft.Name = from.Snapshot
		draft.ID = from.ID
	}
	return &Checkpoint{draft: draft}, nil
}

// RollBack is Restore for a checkpoint, but takes no more than the right to run a command: the sandbox's lifetime
// runs on, and one that is paused or past it is refused.
func (s *Sandbox) RollBack(ctx context.Context, to *Checkpoint) (*Sandbox, error) {
	held, err := s.build.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	old := s.build.Refreshed()
	state := old.State()
	if state == build.Paused {
		return nil, s.pausedError()
	}
	if state == build.Expired {
		return nil, old.NotRunning(state)
	}
	return s.restore(ctx, held, &to.draft.Snapshot, old.Record.CreatedAt, "asked to roll back")
}

// Close frees the files that only the checkpoint has. A sandbox that was rolled back to it keeps them.
func (c *Checkpoint) Close() error { return c.draft.Close() }
