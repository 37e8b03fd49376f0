package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
)

const (
	storeVersion = 1
	recordSuffix = ".json"
	routingFile  = "routing.json"
	draftPrefix  = ".draft-"
	// A draft this old has no gateway at work on it.
	draftLifetime = 24 * time.Hour
)

var errNewerRecord = errors.New("it was written by a newer nativesandbox; upgrade, or remove the file")

// record is a function as the admin API was given it.
type record struct {
	Version   int       `json:"version"`
	Manifest  []byte    `json:"manifest,omitempty"` // in place of the bundle's own
	Profile   string    `json:"profile,omitempty"`
	Pool      *poolSize `json:"pool,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
	Signature []byte    `json:"signature,omitempty"`
	Bundle    []byte    `json:"bundle"`
}

// store keeps what the admin API did: functions/NAME.json, revoked/NAME and routing.json. Each
// is replaced in one rename, so a gateway that is killed leaves the old or the new.
type store struct{ dir string }

func openStore(dir string) (store, error) {
	s := store{dir}
	if err := os.MkdirAll(filepath.Join(dir, "functions"), 0o700); err != nil {
		return s, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), draftPrefix) && time.Since(info.ModTime()) > draftLifetime {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	return s, err
}

func (s store) path(name string) string { return filepath.Join(s.dir, "functions", name+recordSuffix) }

func (s store) names() (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, "functions"))
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), recordSuffix); ok && manifest.ValidName(name) {
			names = append(names, name)
		}
	}
	return names, err
}

func (s store) read(name string) (*record, error) {
	var r record
	var header struct{ Version int }
	encoded, err := os.ReadFile(s.path(name))
	if err != nil {
		return nil, err
	}
	if err = json.Unmarshal(encoded, &header); err == nil && header.Version > storeVersion {
		err = errNewerRecord
	} else if err == nil {
		err = json.Unmarshal(encoded, &r)
	}
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", s.path(name), err)
	}
	return &r, nil
}

// draft writes a record to disk. Until commit, it is not the function's.
func (s store) draft(r *record) (path string, err error) {
	r.Version = storeVersion
	encoded, err := json.Marshal(r)
	if err != nil {
		return "", err
	}
	return s.draftBytes(encoded)
}

func (s store) draftBytes(content []byte) (path string, err error) {
	file, err := os.CreateTemp(s.dir, draftPrefix)
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}

func commit(draft, target string) error {
	if err := os.Rename(draft, target); err != nil {
		os.Remove(draft)
		return err
	}
	return atomicfile.SyncFolder(filepath.Dir(target))
}

func (s store) remove(name string) error {
	if err := os.Remove(s.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.SyncFolder(filepath.Dir(s.path(name)))
}

func (s store) revokedPath(name string) string { return filepath.Join(s.dir, "revoked", name) }

// revoked returns the variables that deleted functions of that name had been granted. The file has one on each line.
func (s store) revoked(name string) ([]string, error) {
	text, err := os.ReadFile(s.revokedPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(trimText(text))), err
}

func (s store) revoke(name string, variables []string) error {
	earlier, err := s.revoked(name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.revokedPath(name)), 0o700); err != nil {
		return err
	}
	if err := atomicfile.SyncFolder(s.dir); err != nil {
		return err
	}
	all := slices.Concat(earlier, variables)
	slices.Sort(all)
	draft, err := s.draftBytes([]byte(strings.Join(slices.Compact(all), "\n") + "\n"))
	if err != nil {
		return err
	}
	return commit(draft, s.revokedPath(name))
}

func (s store) routingPath() string { return filepath.Join(s.dir, routingFile) }

func (s store) writeRouting(table []byte) error {
	draft, err := s.draftBytes(table)
	if err != nil {
		return err
	}
	return commit(draft, s.routingPath())
}
