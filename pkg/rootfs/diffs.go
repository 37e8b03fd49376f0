package rootfs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
	"golang.org/x/sys/unix"
)

// A diff is a layer of changes to those beneath it. Snapshots, images and builds claim
// the ones that they show, and one that nothing claims is removed.

// Stacks holds the diffs that show each part of a sandbox's files, top first.
// The parts are its root, its workspace, and in the default root its /usr.
type Stacks = map[string][]layers.Layer

// WorkspacePart is the one part that outlasts an image.
const WorkspacePart = "workspace"

func (s *Store) diffsDir() string { return filepath.Join(s.dir, "diffs") }

func (s *Store) diffDir(id string) string { return filepath.Join(s.diffsDir(), id) }

// claimDiffs keeps a stack for as long as the folder holder exists.
func (s *Store) claimDiffs(stack []layers.Layer, holder string) error {
	unlock, err := s.lock((*flock.Flock).RLock)
	if err != nil {
		return err
	}
	defer unlock()
	for _, layer := range stack {
		if err := linkClaim(s.diffDir(layer.ID), holder); err != nil {
			return err
		}
	}
	return nil
}

// addDiff moves a finished draft into the store. It is claimed before it appears, so no sweep takes it.
// If another caller has just added the same diff, that one is claimed and the draft stays.
func (s *Store) addDiff(draft, holder string) error {
	unlock, err := s.lock((*flock.Flock).Lock)
	if err != nil {
		return err
	}
	defer unlock()
	stored := s.diffDir(filepath.Base(draft))
	if exists(stored) {
		return linkClaim(stored, holder)
	}
	if err := os.WriteFile(filepath.Join(draft, usersFile), nil, 0o600); err != nil {
		return err
	}
	if err := errors.Join(linkClaim(draft, holder), os.MkdirAll(s.diffsDir(), 0o700)); err != nil {
		return err
	}
	return os.Rename(draft, stored)
}

// Collect removes the diffs that nothing claims any more.
func (s *Store) Collect() error {
	diffs, err := listDir(s.diffsDir())
	if err != nil {
		return err
	}
	unclaimed := slices.DeleteFunc(diffs, isClaimed)
	if len(unclaimed) == 0 {
		return nil
	}
	named, err := s.claimedByName()
	if err != nil {
		return err
	}
	for _, diff := range unclaimed {
		if named[claimPrefix+filepath.Base(diff)] {
			continue
		}
		if err := s.retire(diff); err != nil && !errors.Is(err, ErrInUse) {
			return err
		}
	}
	return s.sweepWork()
}

// claimedByName returns the names of all claims. In a copy of the store that lost its hard links, only those remain.
func (s *Store) claimedByName() (map[string]bool, error) {
	images, imagesErr := listDir(filepath.Join(s.dir, "layers"))
	snapshots, snapshotsErr := listDir(s.snapshotsDir())
	holders := slices.Concat(images, snapshots)
	if s.BuildDirs != nil {
		holders = append(holders, s.BuildDirs()...)
	}
	named := map[string]bool{}
	for _, holder := range holders {
		paths, err := listDir(holder)
		if err != nil && !errors.Is(err, unix.ENOTDIR) {
			return nil, err
		}
		for _, path := range paths {
			named[filepath.Base(path)] = true
		}
	}
	return named, errors.Join(imagesErr, snapshotsErr)
}

func isClaimed(layer string) bool {
	var stat unix.Stat_t
	return unix.Stat(filepath.Join(layer, usersFile), &stat) == nil && stat.Nlink > 1
}
