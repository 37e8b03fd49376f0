// Package stored keeps the service's records, each a JSON file with a version that only its owner can read.
package stored

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
)

const version = 1

type file[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

// Dir is the service's part of a state folder.
func Dir(root string) string { return filepath.Join(root, "api") }

// Write replaces a record in one step, and makes the folders above it.
func Write[T any](path string, value T) error {
	content, err := json.Marshal(file[T]{Version: version, Value: value})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, append(content, '\n'), 0o600)
}

// Read fails with fs.ErrNotExist if there is no such record.
func Read[T any](path string) (value T, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	var read file[T]
	if err := json.Unmarshal(content, &read); err != nil {
		return value, fmt.Errorf("%s is damaged: %w; restore or remove it", path, err)
	}
	if read.Version != version {
		return value, fmt.Errorf("%s has version %d, and this release reads %d; upgrade", path, read.Version, version)
	}
	return read.Value, nil
}

// Path is where the record of that name is kept in a folder.
func Path(dir, name string) string { return filepath.Join(dir, name+".json") }

// ReadAll reads the records of a folder, which need not exist. One that cannot be read fails the call,
// since whatever it names would otherwise be taken for a leftover, and removed.
func ReadAll[T any](dir string) ([]T, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	values := []T{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || filepath.Ext(entry.Name()) != ".json" {
			continue // a draft of a writer that was killed
		}
		value, err := Read[T](filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// RemoveDrafts clears a folder of what killed writers left, which may hold tokens. Nobody may be writing there.
func RemoveDrafts(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") && strings.Contains(entry.Name(), ".json") {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Remove deletes a record for good. If it is already gone, that is no error.
func Remove(path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return atomicfile.SyncFolder(filepath.Dir(path))
}
