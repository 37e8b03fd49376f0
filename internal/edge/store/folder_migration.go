package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/eszip"
)

// firstRecord is a record of the first format, which has one version and holds its bundle.
type firstRecord struct {
	Manifest  []byte    `json:"manifest"`
	Profile   string    `json:"profile"`
	Pool      *PoolSize `json:"pool"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
	Signature []byte    `json:"signature"`
	Bundle    []byte    `json:"bundle"`
}

// readAndMigrate reads a record, and rewrites one of the first format. Hold the name's lock.
// The old file stays until the rename that replaces it, so a migration that fails loses nothing.
func (f *Folder) readAndMigrate(name string) Entry {
	entry := f.read(name)
	if !errors.Is(entry.Err, errFirstFormat) {
		return entry
	}
	r, err := f.migrate(name)
	if err != nil {
		return Entry{Err: fmt.Errorf("%s cannot be migrated: %w", f.recordPath(name), err)}
	}
	return Entry{Record: r}
}

func (f *Folder) migrate(name string) (*Record, error) {
	encoded, err := os.ReadFile(f.recordPath(name))
	if err != nil {
		return nil, err
	}
	var first firstRecord
	if err := json.Unmarshal(encoded, &first); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	container, err := eszip.ParseBundle(first.Bundle)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	version := Version{
		DeployedAt:   first.UpdatedAt,
		Manifest:     first.Manifest,
		Profile:      first.Profile,
		Signature:    first.Signature,
		SHA256:       Digest(first.Bundle),
		Bytes:        len(first.Bundle),
		ESZIPBytes:   container.ESZIPSize,
		BundleFormat: "eszip",
		V8Version:    container.V8Version,
	}
	if container.Snapshot {
		version.BundleFormat = "snapshot"
	}
	if len(version.Manifest) == 0 {
		version.Manifest = container.Manifest
	}
	r := &Record{Pool: first.Pool}
	r.Add(version)
	r.CreatedAt = first.CreatedAt
	r.revise()
	return r, f.write(name, r, Change{Bundle: first.Bundle})
}
