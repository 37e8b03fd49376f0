package rootfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// The two roots that need no download. Each is its own Ref and Digest.
const (
	// Host is the host's /usr with a generated /etc.
	Host = "host"
	// Scratch is empty.
	Scratch = "scratch"
)

// idCount is how many ids a sandbox has when the caller is root.
const idCount = 65536

// Owner is the host's user and group behind a sandbox's root. When the caller
// is root, they are the first of 65536 each; otherwise they are the caller's.
type Owner struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
}

// Image is a root file system that the store holds.
type Image struct {
	Ref    string   `json:"ref"`
	Digest string   `json:"digest"`
	Env    []string `json:"env,omitempty"`

	// These are its USER, WORKDIR, ENTRYPOINT and CMD.
	User       string   `json:"user,omitempty"`
	WorkingDir string   `json:"workingDir,omitempty"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
}

// Store keeps read-only layers, which sandboxes share. Several processes may use one at once.
//
// A layer is a folder that appears whole, by a rename. Each build that uses it
// holds a hard link to its file "users", so the link count says if any does.
type Store struct {
	// Libexec is where nativesandbox-full is. Unset, it is looked for with the other helpers.
	Libexec string
	// Progress is told of each layer that is pulled, with bars if it is a terminal. Unset, nothing is.
	Progress io.Writer
	// BuildDirs lists the Dir of every Config in use. Unset, only the link count protects what those claim.
	BuildDirs func() []string

	dir   string
	owner Owner
}

// NewStore returns the store in dir, which is made on first use. It must be
// on the same file system as the builds that use it.
func NewStore(dir string, owner Owner) *Store { return &Store{dir: dir, owner: owner} }

const (
	imagePrefix = "sha256."
	usersFile   = "users"
	claimPrefix = "uses-"
)

func (s *Store) workDir() string { return filepath.Join(s.dir, "tmp") }

func (s *Store) layerDir(name string) string {
	return filepath.Join(s.dir, "layers", fmt.Sprintf("%s-%d-%d", name, s.owner.UID, s.owner.GID))
}

// lock is held shared to claim a layer, and exclusively to add a diff, to retire a layer or to change a name.
func (s *Store) lock(take func(*flock.Flock) error) (unlock func(), err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	held := folderLock(s.dir)
	if err := take(held); err != nil {
		return nil, fmt.Errorf("lock %s: %w", s.dir, err)
	}
	return func() { _ = held.Unlock() }, nil
}

func folderLock(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// tryLock returns nil if another process holds the work folder, or has removed it.
func tryLock(dir string) (*flock.Flock, error) {
	held := folderLock(dir)
	taken, err := held.TryLock()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	if !taken {
		return nil, nil
	}
	locked, err := held.Stat()
	current, _ := os.Stat(dir)
	if err != nil || !os.SameFile(locked, current) {
		_ = held.Unlock()
		return nil, err
	}
	return held, nil
}

// addLayer has fill build a layer in dir, unless it exists. Of several callers
// one builds and the others wait. A work folder whose lock is free was abandoned.
func (s *Store) addLayer(ctx context.Context, layer string, fill func(dir, scratch string) error) error {
	work := filepath.Join(s.workDir(), filepath.Base(layer))
	for !exists(layer) {
		if err := errors.Join(s.sweepWork(), os.MkdirAll(filepath.Dir(layer), 0o700)); err != nil {
			return err
		}
		err := os.MkdirAll(work, 0o700)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		held, err := tryLock(work)
		if err != nil {
			return err
		}
		if held != nil {
			defer held.Close()
			return errors.Join(buildLayer(layer, work, fill), RemoveAll(work))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

func buildLayer(layer, work string, fill func(dir, scratch string) error) error {
	if exists(layer) {
		return nil
	}
	// The name is new because the helper of a caller that was killed may not have exited yet.
	dir, err := os.MkdirTemp(work, "")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, usersFile), nil, 0o600); err != nil {
		return err
	}
	if err := fill(dir, work); err != nil {
		return err
	}
	return os.Rename(dir, layer)
}

// claim keeps a layer for as long as the folder build exists.
func (s *Store) claim(layer, build string) error {
	unlock, err := s.lock((*flock.Flock).RLock)
	if err != nil {
		return err
	}
	defer unlock()
	return linkClaim(layer, build)
}

func linkClaim(layer, holder string) error {
	err := os.Link(filepath.Join(layer, usersFile), filepath.Join(holder, claimPrefix+filepath.Base(layer)))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// releaseOtherLayers drops the claims of earlier starts, such as on the default root as it was before an upgrade.
func releaseOtherLayers(kept []string, build string) error {
	paths, err := listDir(build)
	for _, path := range paths {
		claimed, isClaim := strings.CutPrefix(filepath.Base(path), claimPrefix)
		isThat := func(layer string) bool { return filepath.Base(layer) == claimed }
		if isClaim && !slices.ContainsFunc(kept, isThat) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
