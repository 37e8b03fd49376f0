package rootfs

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
	"golang.org/x/sys/unix"
)

// notePrefix starts the name of each part's layers.Note in a Config's Dir. A note claims no diff.
const notePrefix = "saved-"

// Draft is a snapshot that is being made, in a work folder. Add its parts, have its Job run, and Keep the result.
// Its diffs then last until Close, or for as long as the snapshot if it is published.
type Draft struct {
	Snapshot
	Job layers.Job

	store  *Store
	source Config
	work   string
	held   *flock.Flock
}

// BeginSnapshot starts one of the sandbox that was last prepared with source.
func (s *Store) BeginSnapshot(source Config) (*Draft, error) {
	d := &Draft{store: s, source: source}
	for d.held == nil { // a sweep may take the folder before it is locked
		d.work = filepath.Join(s.workDir(), "snapshot-"+rand.Text())
		err := os.MkdirAll(d.work, 0o700)
		if err == nil {
			d.held, err = tryLock(d.work)
		}
		if err != nil {
			return nil, err
		}
	}
	d.Snapshot = Snapshot{Version: formatVersion, Image: source.Image, Stacks: Stacks{}}
	maps.Copy(d.Stacks, source.Stacks)
	d.Job = layers.Job{
		Stored:   s.diffsDir(),
		Drafts:   filepath.Join(d.work, "diffs"),
		Notes:    filepath.Join(d.work, "notes"),
		Rootless: os.Geteuid() != 0,
	}
	err := errors.Join(os.Mkdir(d.Job.Drafts, 0o700), os.Mkdir(d.Job.Notes, 0o700), os.Mkdir(d.folder(), 0o700))
	if err == nil && source.Image.Digest != Host && source.Image.Digest != Scratch {
		_, err = s.claimImage(source.Image, d.folder())
	}
	if err != nil && !errors.Is(err, ErrNoImage) { // the files are worth saving, and the image can be pulled again
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// folder is the one that is published.
func (d *Draft) folder() string { return filepath.Join(d.work, "snapshot") }

// PartIn says which part, if any, a folder that Changes lists is the upper layer of.
func PartIn(path string) (part string, ok bool) {
	return strings.CutSuffix(filepath.Base(path), upperSuffix)
}

// AddPart adds a part that the sandbox can write to.
func (d *Draft) AddPart(name string) {
	part := layers.Part{Name: name, Base: d.source.Stacks[name]}
	part.Plain = name == WorkspacePart && len(part.Base) == 0
	path := filepath.Join(d.source.Dir, notePrefix+name)
	note, err := layers.ReadNote(path)
	if err == nil && d.store.claimDiffs(note.Stack, d.work) == nil {
		part.Note = path
	}
	d.Job.Parts = append(d.Job.Parts, part)
}

// Keep moves into the store the diffs that the Job made.
func (d *Draft) Keep(saved Stacks) error {
	maps.Copy(d.Stacks, saved)
	var drafts []string
	for _, stack := range d.Stacks {
		for _, layer := range stack {
			if draft := filepath.Join(d.Job.Drafts, layer.ID); exists(draft) {
				drafts = append(drafts, draft)
				d.AddedBytes += layer.Bytes
			}
		}
	}
	if err := syncTrees(drafts); err != nil {
		return err
	}
	for _, draft := range drafts {
		if err := d.store.addDiff(draft, d.folder()); err != nil {
			return err
		}
	}
	for _, stack := range d.Stacks {
		if err := d.store.claimDiffs(stack, d.folder()); err != nil {
			return err
		}
	}
	if len(drafts) > 0 {
		if err := atomicfile.SyncFolder(d.store.diffsDir()); err != nil {
			return err
		}
	}
	return d.keepNotes()
}

func (d *Draft) keepNotes() error {
	err := os.MkdirAll(d.source.Dir, 0o700)
	for name := range d.Stacks {
		if note := filepath.Join(d.Job.Notes, name); exists(note) {
			err = errors.Join(err, os.Rename(note, filepath.Join(d.source.Dir, notePrefix+name)))
		}
	}
	return err
}

// PassOnNote lets the Dir of a build that takes over a workspace know how that was last saved.
func PassOnNote(fromDir, toDir string) {
	const name = notePrefix + WorkspacePart
	if exists(filepath.Join(fromDir, name)) && os.MkdirAll(toDir, 0o700) == nil {
		_ = os.Link(filepath.Join(fromDir, name), filepath.Join(toDir, name)) // without it, all is copied again
	}
}

// syncTrees keeps a power cut from leaving a diff that is stored but not whole. A few files are synced
// one by one, so that a small snapshot does not wait for all that other sandboxes have written.
func syncTrees(trees []string) error {
	const few = 32
	var paths []string
	for _, tree := range trees {
		err := filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
				paths = append(paths, path)
			}
			if len(paths) > few {
				return errors.New("too many")
			}
			return err
		})
		if err != nil {
			return syncFileSystem(tree)
		}
	}
	for _, path := range paths {
		if syncFile(path) != nil { // without root, it may be closed to the caller
			return syncFileSystem(trees[0])
		}
	}
	return nil
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Publish gives the snapshot its Name. One that has it already is an error, unless replace is set.
func (d *Draft) Publish(replace bool) error {
	target := d.store.snapshotDir(d.Name)
	if err := writeJSON(filepath.Join(d.folder(), snapshotFile), d.Snapshot); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	for {
		err := unix.Renameat2(unix.AT_FDCWD, d.folder(), unix.AT_FDCWD, target, unix.RENAME_NOREPLACE)
		if errors.Is(err, fs.ErrExist) && !replace {
			return snapshotExists(d.Name)
		}
		if errors.Is(err, fs.ErrExist) {
			err = unix.Renameat2(unix.AT_FDCWD, d.folder(), unix.AT_FDCWD, target, unix.RENAME_EXCHANGE)
			if errors.Is(err, fs.ErrNotExist) {
				continue // it was removed meanwhile
			}
		}
		if err != nil {
			return os.NewSyscallError("renameat2", err)
		}
		return atomicfile.SyncFolder(filepath.Dir(target))
	}
}

// CheckSnapshotName says, before any work is done, whether Publish may use a name.
func (s *Store) CheckSnapshotName(name string, replace bool) error {
	_, err := s.Snapshot(name)
	switch {
	case errors.Is(err, errNewer):
		return err
	case !replace && !errors.Is(err, ErrNoSnapshot):
		return snapshotExists(name)
	}
	return nil
}

func snapshotExists(name string) error {
	return errorOf(ErrExists, "a snapshot is already named %q; choose another name, or pass --replace", name)
}

// Close removes all that was not published.
func (d *Draft) Close() error {
	err := RemoveAll(d.work)
	d.held.Close()
	return errors.Join(err, d.store.Collect())
}
