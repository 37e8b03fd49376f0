// Package build runs the builds of sandboxes. A build is one set of cgroups, one network and one agent at a time,
// made from a record. Package sandbox decides which build there should be, and this one makes it so.
//
//   - start.go, launcher.go and agent_setup.go start it. The users and capabilities of its commands are set there.
//   - resources.go lists what it took from the kernel, and gives that back. status.go says whether it runs.
//   - network*.go connect it, and save.go, disk.go and hold_still.go copy its files.
//   - relay*.go and trust.go give it its ports, allowlist and secrets.
//   - call.go reaches its agent, and wake.go starts it again first.
//   - switch.go puts it in the place of another, update.go changes it as it runs, and cleanup.go removes it.
//   - spare.go starts it ahead of its caller, and then gives it a name.
package build

import (
	"context"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// Build is one build of a sandbox. Its record never changes, so that goroutines can share it.
type Build struct {
	folder
	Entry  records.Entry
	Record *records.Record

	isStill  bool       // this copy came from HoldStill
	replaces *ownership // of the throwaway build whose place Replace gives it
}

// Name returns the sandbox's name.
func (b *Build) Name() string { return b.Record.Name }

func (b *Build) withRecord(rec *records.Record) *Build {
	other := *b
	other.Record = rec
	return &other
}

// Refreshed returns the build with its stored record, which an update may have changed.
func (b *Build) Refreshed() *Build {
	stored, err := b.Entry.Read()
	if err != nil || stored.ID != b.ID {
		return b // the call that follows finds out what became of the build
	}
	return b.withRecord(stored)
}

// WithSettings returns the same build as it would be with other settings.
func (b *Build) WithSettings(other records.Settings) *Build {
	rec := *b.Record
	rec.Settings = other
	return b.withRecord(&rec)
}

// Lock takes the name's lock, provided that this is still its build.
func (b *Build) Lock(ctx context.Context) (records.Lock, error) {
	held, err := b.Entry.Lock(ctx, false)
	if err != nil {
		return records.Lock{}, err
	}
	if err := b.CheckCurrent(); err != nil {
		held.Release()
		return records.Lock{}, err
	}
	_ = b.undoHoldStill()         // of a call that was killed
	_ = b.FinishUpdate(ctx, held) // one that is stuck must not keep Stop or Remove from ending it
	return held, nil
}

// CheckCurrent fails if the sandbox was rebuilt or removed.
func (b *Build) CheckCurrent() error {
	current, err := b.Entry.Read()
	if err == nil && current.ID != b.ID {
		return errkind.Errorf(errkind.ErrRebuilt, "sandbox %q was rebuilt meanwhile; try again with its new build",
			b.Name())
	}
	return err
}
