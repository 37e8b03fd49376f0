package rootfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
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
}

// Store keeps read-only layers, which sandboxes share. Several processes may use one at once.
//
// A layer is a folder that appears whole, by a rename. Each build that uses it
// holds a hard link to its file "users", so the link count says if any does.
type Store struct {
	dir   string
	owner Owner
}

// NewStore returns the store in dir, which is made on first use. It must be
// on the same file system as the builds that use it.
func NewStore(dir string, owner Owner) *Store { return &Store{dir, owner} }

// Resolve finds the image that ref names. An empty ref is Host.
func (s *Store) Resolve(ctx context.Context, ref string) (Image, error) {
	switch ref {
	case "", Host:
		return Image{Ref: Host, Digest: Host}, nil
	case Scratch:
		return Image{Ref: Scratch, Digest: Scratch}, nil
	}
	return Image{}, errorOf(ErrInvalid, "no image is named %q; use %q or %q", ref, Host, Scratch)
}

func (s *Store) layerDir(name string) string {
	return filepath.Join(s.dir, "layers", fmt.Sprintf("%s-%d-%d", name, s.owner.UID, s.owner.GID))
}

// lock is held shared to add or claim a layer, and exclusively to remove one.
func (s *Store) lock(how int) (unlock func(), err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := lockPath(s.dir, how)
	if err != nil {
		return nil, err
	}
	return func() { dir.Close() }, nil
}

func lockPath(path string, how int) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		file.Close()
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return file, nil
}

// stage makes a work folder, which stays locked until discard or the death of this process.
func (s *Store) stage() (dir string, discard func() error, err error) {
	unlock, err := s.lock(unix.LOCK_SH)
	if err != nil {
		return "", nil, err
	}
	defer unlock()
	if err := os.MkdirAll(filepath.Join(s.dir, "tmp"), 0o700); err != nil {
		return "", nil, err
	}
	if dir, err = os.MkdirTemp(filepath.Join(s.dir, "tmp"), ""); err != nil {
		return "", nil, err
	}
	held, err := lockPath(dir, unix.LOCK_EX)
	if err != nil {
		return "", nil, err
	}
	return dir, func() error {
		defer held.Close()
		return RemoveAll(dir)
	}, nil
}

// addLayer has fill build a layer in a folder, and publishes it unless another process was first.
func (s *Store) addLayer(layer string, fill func(dir string) error) (err error) {
	work, discard, err := s.stage()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, discard()) }()
	dir := filepath.Join(work, "layer")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.MkdirAll(filepath.Dir(layer), 0o700)); err != nil {
		return err
	}
	if err := fill(dir); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, usersFile), nil, 0o600); err != nil {
		return err
	}
	if err := unix.Rename(dir, layer); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("store %s: %w", layer, err)
	}
	return nil
}

const usersFile = "users"

// claim keeps a layer for as long as the folder build exists.
func (s *Store) claim(layer, build string) error {
	unlock, err := s.lock(unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer unlock()
	err = os.Link(filepath.Join(layer, usersFile), filepath.Join(build, "uses-"+filepath.Base(layer)))
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
