package rootfs

import (
	"errors"
	"os"
	"path/filepath"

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
func (s *Store) addDiff(draft, holder string) error {
	if err := os.WriteFile(filepath.Join(draft, usersFile), nil, 0o600); err != nil {
		return err
	}
	if err := errors.Join(linkClaim(draft, holder), os.MkdirAll(s.diffsDir(), 0o700)); err != nil {
		return err
	}
	return os.Rename(draft, s.diffDir(filepath.Base(draft)))
}

// Collect removes the diffs that nothing claims any more.
func (s *Store) Collect() error {
	diffs, err := listDir(s.diffsDir())
	if err != nil {
		return err
	}
	retired := false
	for _, diff := range diffs {
		if isClaimed(diff) {
			continue
		}
		err := s.retire(diff)
		if err != nil && !errors.Is(err, ErrInUse) {
			return err
		}
		retired = true
	}
	if !retired {
		return nil
	}
	return s.sweepWork()
}

func isClaimed(layer string) bool {
	var stat unix.Stat_t
	return unix.Stat(filepath.Join(layer, usersFile), &stat) == nil && stat.Nlink > 1
}
