package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

const (
	recordSuffix = ".json"
	bundleSuffix = ".eszip"
)

// Folder is the embedded store. Each of its files is replaced in one rename, and a record is written after
// the bundles that it names. So a gateway that is killed leaves the old or the new.
//
//	functions/NAME.json        a record
//	bundles/NAME/SHA256.eszip  the bundles of its versions
//	routing.json               the table of hosts
//	revoked/NAME               a variable on each line
//	ticks/NAME.json            when each of its cron lines last fired
type Folder struct {
	dir string

	mu       sync.Mutex
	listed   map[string]string // the stamps of the records
	listedAt string            // the stamp of their folder, if that can be trusted
}

// OpenFolder opens the store in a folder, and creates it if need be.
func OpenFolder(dir string) (*Folder, error) {
	f := &Folder{dir: dir}
	for _, folder := range []string{"functions", "bundles", "revoked", "ticks"} {
		if err := makeFolder(f.path(folder)); err != nil {
			return nil, err
		}
	}
	f.removeLeftovers()
	return f, nil
}

// Close does nothing, because no file stays open.
func (f *Folder) Close() {}

func (f *Folder) path(elements ...string) string {
	return filepath.Join(f.dir, filepath.Join(elements...))
}

func (f *Folder) recordPath(name string) string { return f.path("functions", name+recordSuffix) }

func (f *Folder) ticksPath(name string) string { return f.path("ticks", name+recordSuffix) }

func (f *Folder) bundlePath(name, digest string) string {
	return f.path("bundles", name, digest+bundleSuffix)
}

// makeFolder makes a folder that survives a power cut.
func makeFolder(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return atomicfile.SyncFolder(filepath.Dir(path))
}

// readIfThere returns nil for a file that is missing.
func readIfThere(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// Read migrates a record of the first format as it comes to it.
func (f *Folder) Read(_ context.Context, names ...string) (map[string]Entry, error) {
	entries := make(map[string]Entry, len(names))
	for _, name := range names {
		entry := f.read(name)
		if errors.Is(entry.Err, errFirstFormat) {
			err := f.locked(name, func() error {
				entry = f.readAndMigrate(name)
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
		entries[name] = entry
	}
	return entries, nil
}

func (f *Folder) read(name string) Entry {
	encoded, err := readIfThere(f.recordPath(name))
	if err != nil || encoded == nil {
		return Entry{Err: err}
	}
	return decodeEntry(f.recordPath(name), encoded)
}

// Bundle reads a bundle's file.
func (f *Folder) Bundle(_ context.Context, name string, version *Version) ([]byte, error) {
	path := f.bundlePath(name, version.SHA256)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s is missing", ErrNoBundle, path)
	}
	return content, err
}

// Change writes while the work that approves it goes on.
func (f *Folder) Change(_ context.Context, name string, change Change) (r *Record, err error) {
	err = f.locked(name, func() (err error) {
		r, err = change.apply(f.readAndMigrate(name))
		if err != nil {
			return err
		}
		return f.write(name, r, change)
	})
	return r, err
}

// write stores a record, and the bundle of a change. Hold the name's lock.
func (f *Folder) write(name string, r *Record, change Change) error {
	defer f.dropUnusedBundles(name)
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	// The two files wait for the disk side by side.
	bundleWritten := make(chan error, 1)
	go func() { bundleWritten <- f.writeBundle(name, r.Find(r.Serving), change.Bundle) }()
	draft, err := atomicfile.NewDraft(f.recordPath(name), encoded, 0o600)
	if err == nil {
		defer draft.Discard()
	}
	if err := errors.Join(err, <-bundleWritten); err != nil {
		return err
	}
	if err := change.approve(); err != nil {
		return err
	}
	return draft.Commit()
}

func (f *Folder) writeBundle(name string, version *Version, content []byte) error {
	if content == nil {
		return nil
	}
	if err := makeFolder(f.path("bundles", name)); err != nil {
		return err
	}
	return atomicfile.Write(f.bundlePath(name, version.SHA256), content, 0o600)
}

// Remove removes the record first, which is what counts.
func (f *Folder) Remove(_ context.Context, name string) error {
	return f.locked(name, func() error {
		err := os.Remove(f.recordPath(name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := atomicfile.SyncFolder(f.path("functions")); err != nil {
			return err
		}
		f.dropUnusedBundles(name)
		os.Remove(f.ticksPath(name))
		return nil
	})
}

// Routing reads routing.json.
func (f *Folder) Routing(context.Context) (table []byte, place string, err error) {
	place = f.path("routing.json")
	table, err = readIfThere(place)
	return table, place, err
}

// SaveRouting replaces routing.json.
func (f *Folder) SaveRouting(_ context.Context, table []byte) error {
	return atomicfile.Write(f.path("routing.json"), table, 0o600)
}

// Revoked reads a file that the operator may have edited.
func (f *Folder) Revoked(_ context.Context, name string) (variables []string, place string, err error) {
	place = f.path("revoked", name)
	text, err := readIfThere(place)
	return strings.Fields(string(bundle.DecodeText(text))), place, err
}

// Revoke adds to the variables that were revoked earlier.
func (f *Folder) Revoke(ctx context.Context, name string, variables []string) error {
	return f.locked(name, func() error {
		earlier, path, err := f.Revoked(ctx, name)
		if err != nil {
			return err
		}
		all := slices.Concat(earlier, variables)
		slices.Sort(all)
		text := strings.Join(slices.Compact(all), "\n") + "\n"
		return atomicfile.Write(path, []byte(text), 0o600)
	})
}

// ticks are when a function's cron lines last fired.
type ticks struct {
	Format int                  `json:"version"`
	Lines  map[string]time.Time `json:"lines"`
}

// ClaimTick has a lock of its own, so that it does not wait for a deploy.
func (f *Folder) ClaimTick(_ context.Context, name, line string, at time.Time) (claimed bool, err error) {
	err = f.locked("ticks/"+name, func() error {
		encoded, err := readIfThere(f.ticksPath(name))
		if err != nil {
			return err
		}
		var last ticks
		_ = json.Unmarshal(encoded, &last) // a damaged file must not stop the line for ever
		if !at.After(last.Lines[line]) {
			return nil
		}
		if last.Lines == nil {
			last.Lines = map[string]time.Time{}
		}
		last.Format = 1
		last.Lines[line] = at.UTC()
		encoded, err = json.Marshal(last)
		if err == nil {
			err = atomicfile.Write(f.ticksPath(name), encoded, 0o600)
		}
		claimed = err == nil
		return err
	})
	return claimed, err
}
