package records

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"golang.org/x/sys/unix"
)

const (
	recordFile = "record.json"
	// draftFile becomes the record in one rename, and the record becomes it when
	// a sandbox is removed. So a folder with a draft and no record holds nothing to keep.
	draftFile = "record.draft"
)

// Entry is the folder of one name:
//
//	record.json     the current build, overlay and workspace
//	builds/ID/      a build's socket and status, and the overlay that it began, which later builds take over
//	workspaces/ID/  a workspace
//
// Whatever the record does not name was left by an interrupted call.
type Entry struct{ Name, Dir string }

// Path returns a path in the folder.
func (e Entry) Path(elements ...string) string {
	return filepath.Join(e.Dir, filepath.Join(elements...))
}

// Workspace returns the folder of the workspace that a build began.
func (e Entry) Workspace(id string) string { return e.Path("workspaces", id) }

// Draft returns the path of the draft, which is the last file to go when the entry is removed.
func (e Entry) Draft() string { return e.Path(draftFile) }

// Read returns the record. It needs no lock.
func (e Entry) Read() (*Record, error) {
	encoded, err := os.ReadFile(e.Path(recordFile))
	missing := errors.Is(err, fs.ErrNotExist)
	if missing && e.holdsNothingToKeep() {
		return nil, notFound(e.Name)
	}
	if err != nil && !missing && !errors.Is(err, unix.EISDIR) {
		return nil, err // unknown is not damaged
	}
	var rec *Record
	if err == nil {
		rec, err = Decode(encoded)
	}
	switch {
	case errors.Is(err, errkind.ErrVersion):
		return nil, errkind.Errorf(errkind.ErrVersion, "sandbox %q was made by a newer nativesandbox; "+
			"use that one, or upgrade this one", e.Name)
	case err != nil:
		return nil, errkind.Errorf(errkind.ErrDamaged, "the record of sandbox %q is damaged (%v); "+
			"its files are safe in %s: copy out what you need, then run `nativesandbox rm %[1]s`",
			e.Name, err, e.Dir)
	}
	rec.Name = e.Name
	return rec, nil
}

// holdsNothingToKeep is for a folder that had no record a moment ago. If it has one, a create has just finished.
func (e Entry) holdsNothingToKeep() bool {
	files := NamesIn(e.Dir)
	return len(files) == 0 || slices.Contains(files, draftFile) || slices.Contains(files, recordFile)
}

func notFound(name string) error {
	return errkind.Errorf(errkind.ErrNotFound, "no sandbox is named %q; "+
		"`nativesandbox ls` lists them and `nativesandbox create` makes one", name)
}

// IsDamaged reports whether the folder has files but no record that can be read.
func (e Entry) IsDamaged() bool {
	_, err := e.Read()
	return errors.Is(err, errkind.ErrDamaged)
}

// Commit makes rec the truth in one step, which survives a power cut unless the sandbox is a throwaway one.
// It cannot use atomicfile, whose drafts have random names: the name of this one tells what a killed call left.
func (e Entry) Commit(rec *Record) error {
	durable := !rec.Temporary
	draft, err := os.OpenFile(e.Draft(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = json.NewEncoder(draft).Encode(rec)
	if err == nil && durable {
		err = draft.Sync()
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(e.Draft(), e.Path(recordFile)); err != nil {
		return err
	}
	if !durable {
		return nil
	}
	return atomicfile.SyncFolder(e.Dir)
}

// Disown makes all that is in the folder garbage in one step, which needs no free space if there is a record.
func (e Entry) Disown() error {
	err := os.Rename(e.Path(recordFile), e.Path(draftFile))
	if errors.Is(err, fs.ErrNotExist) {
		return os.WriteFile(e.Path(draftFile), nil, 0o600)
	}
	return err
}

// AllButDraft lists what is to be removed once the entry is disowned.
func (e Entry) AllButDraft() (paths []string) {
	for _, name := range NamesIn(e.Dir) {
		if name != draftFile {
			paths = append(paths, e.Path(name))
		}
	}
	return paths
}

// OtherWorkspaces lists the workspaces that keep does not name.
func (e Entry) OtherWorkspaces(keep *Record) (paths []string) {
	if _, err := os.Lstat(e.Workspace(keep.WorkspaceID)); err != nil {
		return nil // the record may be what is wrong
	}
	for _, id := range NamesIn(e.Path("workspaces")) {
		if id != keep.WorkspaceID {
			paths = append(paths, e.Workspace(id))
		}
	}
	return paths
}

// NamesIn lists a folder in no order. One that cannot be read counts as empty.
func NamesIn(path string) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	return names
}
