package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// Fork makes the sandbox spec.Name with this one's files as they are at one instant, and none of its processes.
// It has this one's limits, lifetimes, variables, read-only mounts and egress policy, except where spec says
// otherwise. It has none of its ports, writable mounts, bound secrets or labels.
// A name that is taken is ErrExists, unless spec.Replace is set.
func (s *Sandbox) Fork(ctx context.Context, spec Spec) (*Sandbox, error) {
	switch {
	case spec.Image != "" || spec.From != "":
		return nil, errorOf(ErrInvalid, "a fork has its parent's files; leave out the image and the snapshot")
	case spec.Name == s.Name():
		return nil, errorOf(ErrInvalid, "a fork of %q needs another name", s.Name())
	}
	want, err := s.m.resolve(ctx, spec)
	if err != nil {
		return nil, build.Classify(err)
	}
	if _, err := s.m.Get(ctx, spec.Name); err == nil && !spec.Replace {
		return nil, nameTaken(spec.Name)
	}
	draft, err := s.save(ctx)
	if err != nil {
		return nil, err
	}
	defer draft.Close() // Sweep removes what this cannot
	want.snapshot = &draft.Snapshot
	want.parent = new(s.build.Refreshed().Record.Settings.ForFork())
	fork, err := s.m.provide(ctx, want, false)
	return fork, build.Classify(err)
}

func nameTaken(name string) error {
	return errorOf(ErrExists, "a sandbox is already named %q; choose another name, or pass --replace", name)
}

// forkSettings are the parent's, with whatever was asked in their place, be it more or less.
func forkSettings(want request) records.Settings {
	s := *want.parent
	s.MemoryBytes = cmp.Or(want.Memory.Bytes(), s.MemoryBytes)
	s.CPUs = cmp.Or(want.CPUs, s.CPUs)
	s.Pids = cmp.Or(want.Pids, s.Pids)
	s.ShmBytes = cmp.Or(want.ShmSize.Bytes(), s.ShmBytes)
	s.DiskBytes = cmp.Or(want.Disk.Bytes(), s.DiskBytes)
	s.IdleTimeout = cmp.Or(want.IdleTimeout, s.IdleTimeout)
	s.MaxLifetime = cmp.Or(want.MaxLifetime, s.MaxLifetime)
	return merge(s, want)
}

// Restore puts all the sandbox's files back to a snapshot, and discards those that it has. That is a rebuild with
// the same settings: its processes end, and the handle that it returns takes this one's place.
func (s *Sandbox) Restore(ctx context.Context, snapshotName string) (*Sandbox, error) {
	snapshot, err := s.m.readSnapshot(snapshotName)
	if err != nil {
		return nil, err
	}
	held, err := s.build.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	return s.restore(ctx, held, &snapshot, time.Now().UTC(), "asked to restore snapshot "+snapshotName)
}

// restore makes a build whose lifetime counts from born.
func (s *Sandbox) restore(
	ctx context.Context, held records.Lock, snapshot *rootfs.Snapshot, born time.Time, reason string,
) (*Sandbox, error) {
	old := s.build.Refreshed()
	rec := newRecord(s.Name(), merge(old.Record.Settings, request{snapshot: snapshot}), nil)
	rec.CreatedAt = born
	rec.Temporary = old.Record.Temporary
	rec.Stacks = snapshot.Stacks
	restored := s.m.handle(rec)
	decided := decision{action: Rebuilt, reason: reason}
	return restored.decided(decided, build.Classify(restored.build.Replace(ctx, held, old)))
}

// resolveFrom finds the snapshot that a Spec names. One that was removed still serves the sandbox made from it.
func (m *Manager) resolveFrom(spec Spec) (*rootfs.Snapshot, error) {
	snapshot, err := m.readSnapshot(spec.From)
	if !errors.Is(err, ErrNoSnapshot) || spec.Replace {
		return &snapshot, err
	}
	rec, readErr := m.host.Records.Entry(spec.Name).Read()
	if readErr != nil || rec.Settings.From.Snapshot != spec.From {
		return nil, err
	}
	snapshot.ID = rec.Settings.From.ID
	snapshot.Image = rootfs.Image(rec.Settings.Image)
	snapshot.Stacks = rec.Stacks
	return &snapshot, nil
}

// OldFiles names the snapshot in which the Create that returned this handle kept the files that the sandbox had,
// if it rebuilt it onto another image or snapshot.
func (s *Sandbox) OldFiles() (snapshot string) { return s.oldFiles }

// switchKeepingFiles is SwitchTo for a build that leaves behind files of old. They are saved first,
// and old stays still from then on. takesWorkspace says that the new build goes on with that.
func (s *Sandbox) switchKeepingFiles(
	ctx context.Context, held records.Lock, old *build.Build, takesWorkspace bool,
) error {
	old, letGo, err := old.HoldStill(ctx)
	defer letGo()
	if err != nil {
		return err
	}
	draft, err := old.Save(ctx, held)
	if err != nil {
		return fmt.Errorf("keep the old files: %w; `--replace` discards them", err)
	}
	// The name is that of the old build, so a call that repeats a killed one replaces what that one left.
	s.oldFiles = fmt.Sprintf("%.40s-before-%.12s", old.Name(), old.ID)
	if _, err := publish(draft, s.oldFiles, SnapshotOptions{Replace: true}); err != nil {
		return err
	}
	previous := old
	if !takesWorkspace {
		previous = nil
	}
	err = s.build.SwitchTo(ctx, held, previous)
	switch {
	case err == nil:
		return nil
	case old.CheckCurrent() == nil:
		return errors.Join(err, s.m.RemoveSnapshot(ctx, s.oldFiles))
	}
	return fmt.Errorf("%w; its old files are in the snapshot %s", err, s.oldFiles)
}
