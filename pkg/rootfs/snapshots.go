package rootfs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const snapshotFile = "snapshot.json"

// Snapshot is a sandbox's files at one instant: an image, and the diffs that lie on it.
// The store has it as a folder with this record and its claims, which appears and goes by one rename.
type Snapshot struct {
	Version    int               `json:"version"`
	Name       string            `json:"name"`
	ID         string            `json:"id"`
	Sandbox    string            `json:"sandbox"`
	CreatedAt  time.Time         `json:"createdAt"`
	Labels     map[string]string `json:"labels,omitempty"`
	Image      Image             `json:"image"`
	Stacks     Stacks            `json:"stacks"`
	AddedBytes int64             `json:"addedBytes"` // of the diffs that were made for it

	Problem string `json:"-"` // why it cannot be used
}

func (s *Store) snapshotsDir() string { return filepath.Join(s.dir, "snapshots") }

func (s *Store) snapshotDir(name string) string { return filepath.Join(s.snapshotsDir(), name) }

func noSnapshot(name string) error {
	return errorOf(ErrNoSnapshot, "no snapshot is named %q; `nativesandbox snapshot ls` lists them", name)
}

// Snapshot returns the one of that name, which must be safe as that of a folder.
func (s *Store) Snapshot(name string) (Snapshot, error) {
	var snapshot Snapshot
	err := readJSON(filepath.Join(s.snapshotDir(name), snapshotFile), &snapshot)
	snapshot.Name = name
	if err == nil && (snapshot.ID == "" || snapshot.Image.Digest == "") {
		err = errors.New("it lacks an id or an image")
	}
	switch {
	case err == nil || errors.Is(err, errNewer):
		return snapshot, err
	case !exists(s.snapshotDir(name)):
		return snapshot, noSnapshot(name)
	}
	return snapshot, fmt.Errorf("snapshot %q is damaged (%w); `nativesandbox snapshot rm %[1]s` removes it", name, err)
}

// Snapshots lists them, newest first.
func (s *Store) Snapshots() ([]Snapshot, error) {
	dirs, err := listDir(s.snapshotsDir())
	var all []Snapshot
	for _, dir := range dirs {
		snapshot, err := s.Snapshot(filepath.Base(dir))
		if errors.Is(err, ErrNoSnapshot) {
			continue
		} else if err != nil {
			snapshot.Problem = err.Error()
		}
		all = append(all, snapshot)
	}
	slices.SortStableFunc(all, func(a, b Snapshot) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return all, err
}

// RemoveSnapshot deletes one, and those of its diffs that nothing else shows.
func (s *Store) RemoveSnapshot(name string) error {
	if _, err := s.Snapshot(name); errors.Is(err, errNewer) || errors.Is(err, ErrNoSnapshot) {
		return err
	}
	if err := os.MkdirAll(s.workDir(), 0o700); err != nil {
		return err
	}
	err := os.Rename(s.snapshotDir(name), filepath.Join(s.workDir(), rand.Text()))
	if errors.Is(err, fs.ErrNotExist) {
		return noSnapshot(name)
	} else if err != nil {
		return err
	}
	return errors.Join(s.sweepWork(), s.Collect())
}
