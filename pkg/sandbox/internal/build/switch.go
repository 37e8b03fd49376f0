package build

import (
	"context"
	"errors"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/internal/storage/spare"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// SwitchTo makes this build the sandbox, with the files of previous, if any. It starts beside the recorded
// build, is recorded in one step, and only then removes whichever of the two the record does not name.
func (b *Build) SwitchTo(ctx context.Context, held records.Lock, previous *Build) error {
	// Two overlays cannot write to one folder, so a build that takes over that of a running one must wait for it.
	mustWait := previous != nil && b.Record.SharesOverlayWith(previous.Record) && previous.agentState() == Running
	done, err := b.prepareSwitch(ctx, previous)
	defer done()
	if err == nil {
		err = b.startBeside(ctx, held, previous, mustWait)
	}
	if err == nil {
		err = b.Entry.Commit(b.Record)
	}
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		return errors.Join(err, b.abandon(ctx))
	}
	if _, err := b.host.RemoveLeftovers(ctx, b.Entry, b.Record, agentproto.StatusRebuilt); err != nil {
		return fmt.Errorf("sandbox %q is rebuilt, but its old build remains: %w; `nativesandbox sweep` tries again",
			b.Name(), err)
	}
	if !mustWait {
		return b.repairRelay(ctx) // the old build may have held its ports
	}
	if err := b.wake(ctx, held); err != nil {
		return fmt.Errorf("sandbox %q is rebuilt with all its files, but did not start: %w", b.Name(), err)
	}
	return nil
}

// prepareSwitch makes what the build needs before it starts. Call done once the switch is over.
func (b *Build) prepareSwitch(ctx context.Context, previous *Build) (done func(), err error) {
	done = func() {}
	if err := b.Record.Settings.Check(); err != nil {
		return done, err
	}
	if !b.Record.Temporary {
		spare.Fill(b.host.Records.Root)
	}
	if b.Record.Temporary || b.Entry.IsSpare() {
		if err := b.own(); err != nil {
			return done, err
		}
	}
	if previous != nil && previous.Record.WorkspaceID == b.Record.WorkspaceID {
		rootfs.PassOnNote(previous.overlayPath(), b.overlayPath())
	}
	return b.makeDisk(ctx, previous)
}

// startBeside starts the build, or only proves that it can start if it must wait for previous.
func (b *Build) startBeside(ctx context.Context, held records.Lock, previous *Build, mustWait bool) error {
	switch {
	case mustWait:
		if err := b.start(ctx, held, rehearsal); err != nil {
			return err
		}
		return b.Halt(context.WithoutCancel(ctx), agentproto.StatusStopped)
	case previous != nil && previous.agentState() != Running:
		// Its last processes may still be on their way out, with its overlay mounted.
		if err := previous.Halt(ctx, agentproto.StatusStopped); err != nil {
			return err
		}
		return b.startOnFullDisk(ctx, held)
	}
	return b.start(ctx, held, forReal)
}

// abandon removes a build that failed before it was recorded.
func (b *Build) abandon(ctx context.Context) error {
	b.host.GiveUpOwnership(b.ID)
	standing, err := b.Entry.Read()
	if errors.Is(err, errkind.ErrNotFound) {
		return b.host.Erase(ctx, b.Entry)
	}
	if err != nil {
		return err
	}
	_, err = b.host.RemoveLeftovers(ctx, b.Entry, standing, agentproto.StatusRebuilt)
	return err
}
