package rootfs

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// StoredImage describes an image that the store holds.
type StoredImage struct {
	Digest    string    `json:"digest"`
	Refs      []string  `json:"refs"` // the names that it was last pulled by
	SizeBytes int64     `json:"sizeBytes"`
	PulledAt  time.Time `json:"pulledAt"`
	Problem   string    `json:"problem,omitempty"` // why it cannot be used
}

// Images lists the stored images, newest first.
func (s *Store) Images() ([]StoredImage, error) {
	layers, err := listDir(filepath.Join(s.dir, "layers"))
	if err != nil {
		return nil, err
	}
	names, err := listDir(filepath.Join(s.dir, "names"))
	if err != nil {
		return nil, err
	}
	refs := map[string][]string{}
	for _, path := range names {
		var name nameRecord
		if readJSON(path, &name) == nil && path == s.namePath(name.Ref) {
			refs[name.Digest] = append(refs[name.Digest], name.Ref)
		}
	}
	images := []StoredImage{}
	for _, path := range layers {
		hex, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(path), imagePrefix), "-")
		digest := "sha256:" + hex
		if dir, _ := s.imageDir(digest); dir != path {
			continue
		}
		record, err := s.readImage(digest)
		image := StoredImage{
			Digest:    digest,
			Refs:      append([]string{}, refs[digest]...),
			SizeBytes: record.Bytes,
			PulledAt:  record.PulledAt,
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			image.Problem = err.Error()
		}
		slices.Sort(image.Refs)
		images = append(images, image)
	}
	slices.SortStableFunc(images, func(a, b StoredImage) int { return b.PulledAt.Compare(a.PulledAt) })
	return images, nil
}

// Find returns the stored image that has a reference, or whose digest starts
// with at least 12 given digits. It asks no source.
func (s *Store) Find(ref string) (StoredImage, error) {
	images, err := s.Images()
	if err != nil {
		return StoredImage{}, err
	}
	_, name, _ := parseRef(ref)
	hex := strings.TrimPrefix(ref, "sha256:")
	for _, image := range images {
		if slices.Contains(image.Refs, name) || len(hex) >= 12 && strings.HasPrefix(image.Digest, "sha256:"+hex) {
			return image, nil
		}
	}
	return StoredImage{}, errorOf(ErrNoImage, "no stored image is named %q; `nativesandbox images` lists them", ref)
}

// Remove deletes an image and its names, or returns ErrInUse if a build's Dir refers to it.
func (s *Store) Remove(digest string) error {
	layer, err := s.imageDir(digest)
	if err != nil {
		return err
	}
	if _, err := s.readImage(digest); errors.Is(err, errNewer) {
		return err
	}
	if err := s.retire(layer); err != nil {
		return err
	}
	return s.Sweep()
}

// retire moves an unused layer among the work folders, where any sweep may remove it.
func (s *Store) retire(layer string) error {
	unlock, err := s.lock((*flock.Flock).Lock)
	if err != nil {
		return err
	}
	defer unlock()
	if isClaimed(layer) {
		return errorOf(ErrInUse, "a sandbox or a snapshot uses the image; "+
			"remove that first, or run `nativesandbox sweep`")
	}
	if err := os.MkdirAll(s.workDir(), 0o700); err != nil {
		return err
	}
	if err := os.Rename(layer, filepath.Join(s.workDir(), rand.Text())); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Sweep removes what interrupted calls left, and the default roots that were
// made for an earlier state of the host and that no build uses. It keeps every image.
func (s *Store) Sweep() error {
	layers, err := listDir(filepath.Join(s.dir, "layers"))
	if err != nil || !exists(s.dir) {
		return err
	}
	current, _ := s.hostLayer()
	for _, layer := range layers {
		if strings.HasPrefix(filepath.Base(layer), Host+"-") && layer != current {
			err := s.retire(layer)
			if err != nil && !errors.Is(err, ErrInUse) {
				return err
			}
		}
	}
	return errors.Join(s.sweepNames(), s.sweepWork(), s.Collect())
}

func (s *Store) sweepNames() error {
	unlock, err := s.lock((*flock.Flock).Lock)
	if err != nil {
		return err
	}
	defer unlock()
	names, err := listDir(filepath.Join(s.dir, "names"))
	for _, path := range names {
		var name nameRecord
		if errors.Is(readJSON(path, &name), errNewer) {
			continue
		}
		dir, _ := s.imageDir(name.Digest)
		if !exists(dir) || path != s.namePath(name.Ref) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func (s *Store) sweepWork() error {
	dirs, err := listDir(s.workDir())
	for _, dir := range dirs {
		if held, _ := tryLock(dir); held != nil {
			err = errors.Join(err, RemoveAll(dir))
			held.Close()
		}
	}
	return err
}

// listDir returns paths, and none for a folder that is not there.
func listDir(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths, err
}
