package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"golang.org/x/sys/unix"
)

const (
	recordVersion = 2
	recordFile    = "record.json"
	// draftFile becomes the record in one rename, and the record becomes it when
	// a sandbox is removed. So a folder with a draft and no record holds nothing to keep.
	draftFile = "record.draft"
	idBytes   = 8
)

// record is all that is stored of a sandbox. Whether it runs is asked of the kernel.
type record struct {
	Version     int       `json:"version"`
	Name        string    `json:"name"`
	ID          string    `json:"id"`
	WorkspaceID string    `json:"workspaceId"` // the id of the build that began it
	OverlayID   string    `json:"overlayId"`   // likewise
	CreatedAt   time.Time `json:"createdAt"`
	Temporary   bool      `json:"temporary,omitempty"`
	Settings    settings  `json:"settings"`
}

func newID() string {
	var id [idBytes]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func isID(text string) bool {
	id, err := hex.DecodeString(text)
	return err == nil && len(id) == idBytes
}

func decodeRecord(encoded []byte) (*record, error) {
	var rec record
	err := json.Unmarshal(encoded, &rec) // fills in the version even if another field has changed its type
	if rec.Version == 1 {                // each build had an overlay of its own
		rec.Version, rec.OverlayID = recordVersion, rec.ID
	}
	switch {
	case rec.Version > recordVersion:
		return nil, ErrVersion
	case err != nil:
		return nil, err
	case rec.Version < 1 || !isID(rec.ID) || !isID(rec.WorkspaceID) || !isID(rec.OverlayID):
		return nil, errors.New("it lacks a version or an id")
	}
	return &rec, rec.Settings.check()
}

// entry is the folder of one name:
//
//	record.json     the current build, overlay and workspace
//	builds/ID/      a build's socket and status, and the overlay that it began, which later builds take over
//	workspaces/ID/  a workspace
//
// Whatever the record does not name was left by an interrupted call.
type entry struct{ name, dir string }

func (m *Manager) entry(name string) entry {
	return entry{name, filepath.Join(m.root, "sandboxes", name)}
}

func (e entry) path(elements ...string) string {
	return filepath.Join(e.dir, filepath.Join(elements...))
}

func (e entry) workspace(id string) string { return e.path("workspaces", id) }

// read needs no lock.
func (e entry) read() (*record, error) {
	encoded, err := os.ReadFile(e.path(recordFile))
	if errors.Is(err, fs.ErrNotExist) {
		if files := namesIn(e.dir); len(files) == 0 || slices.Contains(files, draftFile) || slices.Contains(files, recordFile) {
			return nil, notFound(e.name)
		}
	}
	var rec *record
	if err == nil {
		rec, err = decodeRecord(encoded)
	} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EISDIR) {
		return nil, err // unknown is not damaged
	}
	switch {
	case errors.Is(err, ErrVersion):
		return nil, errorOf(ErrVersion, "sandbox %q was made by a newer nativesandbox; use that one, or upgrade this one", e.name)
	case err != nil:
		return nil, errorOf(ErrDamaged, "the record of sandbox %q is damaged (%v); its files are safe in %s: copy out what you need, then run `nativesandbox rm %[1]s`",
			e.name, err, e.dir)
	}
	rec.Name = e.name
	return rec, nil
}

func (e entry) isDamaged() bool {
	_, err := e.read()
	return errors.Is(err, ErrDamaged)
}

// commit makes rec the truth in one step.
func (e entry) commit(rec *record) error {
	return writeJSON(e.path(draftFile), e.path(recordFile), rec, !rec.Temporary)
}

// disown makes all that is in the folder garbage in one step, which needs no free space if there is a record.
func (e entry) disown() error {
	err := os.Rename(e.path(recordFile), e.path(draftFile))
	if errors.Is(err, fs.ErrNotExist) {
		return os.WriteFile(e.path(draftFile), nil, 0o600)
	}
	return err
}

func namesIn(path string) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return names
}

// writeJSON writes draft and renames it to path. If durable, the change survives a power cut.
func writeJSON(draft, path string, value any, durable bool) error {
	file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = json.NewEncoder(file).Encode(value); err == nil && durable {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil || !durable {
		return err
	}
	return atomicfile.SyncFolder(filepath.Dir(path))
}

// lock is a flock on an entry's folder. The launcher inherits it, so the call
// after a killed one waits until nothing of that one can still make anything.
type lock struct{ *os.File }

func (l lock) release() {
	_ = unix.Flock(int(l.Fd()), unix.LOCK_UN) // for a launcher that is still exiting, too
	l.Close()
}

// lock waits for the entry, and makes its folder first if create is set.
func (e entry) lock(ctx context.Context, create bool) (lock, error) {
	for ctx.Err() == nil {
		if create {
			// MkdirAll says ErrExist of a folder that another caller made and removed meanwhile.
			if err := os.MkdirAll(e.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
				return lock{}, err
			}
		}
		dir, err := os.Open(e.dir)
		if errors.Is(err, fs.ErrNotExist) {
			if info, err := os.Lstat(e.dir); create && (err != nil || info.IsDir()) {
				continue
			}
			return lock{}, notFound(e.name)
		} else if err != nil {
			return lock{}, err
		}
		if err := flock(ctx, dir); err != nil {
			return lock{}, fmt.Errorf("wait for another call on sandbox %q: %w", e.name, err)
		}
		if e.is(dir) {
			return lock{dir}, nil
		}
		dir.Close()
	}
	return lock{}, ctx.Err()
}

// tryLock does not wait.
func (e entry) tryLock() (lock, bool) {
	dir, err := os.Open(e.dir)
	if err != nil {
		return lock{}, false
	}
	if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil || !e.is(dir) {
		dir.Close()
		return lock{}, false
	}
	return lock{dir}, true
}

// is reports whether dir is still the entry's folder, which the last holder of its lock may have removed.
func (e entry) is(dir *os.File) bool {
	held, _ := dir.Stat()
	current, _ := os.Stat(e.dir)
	return os.SameFile(held, current)
}

// flock closes file if it fails.
func flock(ctx context.Context, file *os.File) error {
	fd := int(file.Fd())
	if unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil {
		return nil
	}
	locked := make(chan error)
	go func() {
		err := unix.Flock(fd, unix.LOCK_EX)
		select {
		case locked <- err:
		case <-ctx.Done():
			file.Close()
		}
	}()
	select {
	case err := <-locked:
		if err != nil {
			file.Close()
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
