package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

const (
	storeVersion = 1
	recordSuffix = ".json"
	// A draft this old has no gateway at work on it.
	draftLifetime = 24 * time.Hour
)

// draftName matches what a write that was killed leaves: a hidden name that ends in a long random number.
var draftName = regexp.MustCompile(`^\.(draft-.*|.+[0-9]{10})$`)

var errNewerRecord = errors.New("it was written by a newer nativesandbox; upgrade, or remove the file")

// record is a function as the admin API was given it.
type record struct {
	Version   int       `json:"version"`
	Manifest  []byte    `json:"manifest,omitempty"` // in place of the bundle's own
	Profile   string    `json:"profile,omitempty"`
	Pool      *PoolSize `json:"pool,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
	Signature []byte    `json:"signature,omitempty"`
	Bundle    []byte    `json:"bundle"`
}

// store keeps what was uploaded and deleted: functions/NAME.json and revoked/NAME. Each
// is replaced in one rename, so a gateway that is killed leaves the old or the new.
type store struct{ dir string }

func openStore(dir string) (store, error) {
	if err := os.MkdirAll(filepath.Join(dir, "functions"), 0o700); err != nil {
		return store{}, err
	}
	for _, folder := range []string{".", "functions", "revoked"} {
		removeOldDrafts(filepath.Join(dir, folder))
	}
	return store{dir}, nil
}

// removeOldDrafts does what it can, because a draft that stays costs only its space.
func removeOldDrafts(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !draftName.MatchString(entry.Name()) {
			continue
		}
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > draftLifetime {
			os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}

func (s store) path(name string) string { return filepath.Join(s.dir, "functions", name+recordSuffix) }

func (s store) names() (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, "functions"))
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), recordSuffix)
		if ok && manifest.ValidName(name) {
			names = append(names, name)
		}
	}
	return names, err
}

func (s store) read(name string) (*record, error) {
	encoded, err := os.ReadFile(s.path(name))
	if err != nil {
		return nil, err
	}
	r, err := decodeRecord(encoded)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", s.path(name), err)
	}
	return r, nil
}

func decodeRecord(encoded []byte) (*record, error) {
	// The version comes first, because a newer record may have other fields.
	var header struct{ Version int }
	if err := json.Unmarshal(encoded, &header); err != nil {
		return nil, err
	}
	if header.Version > storeVersion {
		return nil, errNewerRecord
	}
	r := &record{}
	return r, json.Unmarshal(encoded, r)
}

// draft writes a record to disk. Until it is committed, it is not the function's.
func (s store) draft(name string, r *record) (*atomicfile.Draft, error) {
	r.Version = storeVersion
	encoded, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return atomicfile.NewDraft(s.path(name), encoded, 0o600)
}

func (s store) remove(name string) error {
	err := os.Remove(s.path(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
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
	return strings.Fields(string(bundle.DecodeText(text))), err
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
	text := strings.Join(slices.Compact(all), "\n") + "\n"
	return atomicfile.Write(s.revokedPath(name), []byte(text), 0o600)
}
