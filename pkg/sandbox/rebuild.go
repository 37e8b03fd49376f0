package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// newRecord describes a new build. It takes over the files of the previous one, if any,
// unless they must move to a disk of another size.
func newRecord(name string, wanted settings, previous *Sandbox) *record {
	id := newID()
	rec := &record{
		Version: recordVersion, Name: name, ID: id, WorkspaceID: id, OverlayID: id,
		CreatedAt: time.Now().UTC(), Settings: wanted,
	}
	if previous == nil || previous.record.Settings.DiskBytes != wanted.DiskBytes {
		return rec
	}
	rec.WorkspaceID = previous.record.WorkspaceID
	if rec.hasImageOf(previous.record) {
		rec.OverlayID = previous.record.OverlayID
	}
	return rec
}

// hasImageOf says whether the overlay of another build fits this one.
func (r *record) hasImageOf(other *record) bool {
	return r.Settings.Image.Digest == other.Settings.Image.Digest
}

// switchTo makes this build the sandbox, with the files of previous, if any. It starts beside the recorded
// build, is recorded in one step, and only then removes whichever of the two the record does not name.
func (s *Sandbox) switchTo(ctx context.Context, held lock, previous *Sandbox) error {
	// Two overlays cannot write to one folder, so a build that takes over that of a running one must wait for it.
	mustWait := previous != nil && previous.record.OverlayID == s.record.OverlayID &&
		previous.build.state() == StateRunning
	done, err := s.prepareSwitch(ctx, previous)
	defer done()
	if err == nil {
		err = s.startBeside(ctx, held, previous, mustWait)
	}
	if err == nil {
		err = s.entry.commit(s.record)
	}
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		return errors.Join(err, s.abandon(ctx))
	}
	if _, err := s.m.tidy(ctx, s.entry, s.record, agentproto.StatusRebuilt); err != nil {
		return fmt.Errorf("sandbox %q is rebuilt, but its old build remains: %w; `nativesandbox sweep` tries again",
			s.Name(), err)
	}
	if !mustWait {
		return nil
	}
	if err := s.wake(ctx, held); err != nil {
		return fmt.Errorf("sandbox %q is rebuilt with all its files, but did not start: %w", s.Name(), err)
	}
	return nil
}

// prepareSwitch makes what the build needs before it starts. Call done once the switch is over.
func (s *Sandbox) prepareSwitch(ctx context.Context, previous *Sandbox) (done func(), err error) {
	done = func() {}
	if err := s.record.Settings.check(); err != nil {
		return done, err
	}
	if !s.record.Temporary {
		s.m.fillSpare()
	} else if err := s.own(); err != nil {
		return done, err
	}
	return s.makeDisk(ctx, previous)
}

// startBeside starts the build, or only proves that it can start if it must wait for previous.
func (s *Sandbox) startBeside(ctx context.Context, held lock, previous *Sandbox, mustWait bool) error {
	switch {
	case mustWait:
		if err := s.start(ctx, held, rehearsal); err != nil {
			return err
		}
		return s.build.halt(context.WithoutCancel(ctx), agentproto.StatusStopped)
	case previous != nil && previous.build.state() != StateRunning:
		// Its last processes may still be on their way out, with its overlay mounted.
		if err := previous.build.halt(ctx, agentproto.StatusStopped); err != nil {
			return err
		}
		return s.startOnFullDisk(ctx, held)
	}
	return s.start(ctx, held, forReal)
}

// abandon removes a build that failed before it was recorded.
func (s *Sandbox) abandon(ctx context.Context) error {
	s.m.letGo(s.ID())
	standing, err := s.entry.read()
	if errors.Is(err, ErrNotFound) {
		return s.m.erase(ctx, s.entry)
	}
	if err != nil {
		return err
	}
	_, err = s.m.tidy(ctx, s.entry, standing, agentproto.StatusRebuilt)
	return err
}
