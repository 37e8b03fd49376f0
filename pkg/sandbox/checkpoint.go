package sandbox

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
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

// RollBack is Restore for a checkpoint.
func (s *Sandbox) RollBack(ctx context.Context, to *Checkpoint) (*Sandbox, error) {
	return s.restore(ctx, &to.draft.Snapshot, "asked to roll back")
}

// Close frees the files that only the checkpoint has. A sandbox that was rolled back to it keeps them.
func (c *Checkpoint) Close() error { return c.draft.Close() }
