package fsstore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/internal/disk"
)

// A definition is the file definitions/<kind>/<name>.

func (s *fsStore) Define(_ context.Context, kind, name string, value []byte) error {
	if err := journal.CheckID(name); err != nil {
		return err
	}
	if err := disk.MakeFolder(filepath.Join(s.definitions, kind)); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(s.definitions, kind, name), value, 0o600)
}

func (s *fsStore) Definition(_ context.Context, kind, name string) ([]byte, error) {
	if journal.CheckID(name) != nil {
		return nil, journal.ErrUndefined
	}
	value, err := os.ReadFile(filepath.Join(s.definitions, kind, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, journal.ErrUndefined
	}
	return value, err
}

func (s *fsStore) Defined(_ context.Context, kind string) (map[string]time.Time, error) {
	entries, err := os.ReadDir(filepath.Join(s.definitions, kind))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	times := map[string]time.Time{}
	for _, entry := range entries {
		info, err := entry.Info()
		isDraft := journal.CheckID(entry.Name()) != nil
		if err == nil && !isDraft {
			times[entry.Name()] = info.ModTime()
		}
	}
	return times, nil
}

func (s *fsStore) Undefine(_ context.Context, kind, name string) error {
	if err := journal.CheckID(name); err != nil {
		return err
	}
	err := os.Remove(filepath.Join(s.definitions, kind, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, atomicfile.SyncFolder(filepath.Join(s.definitions, kind)))
}
