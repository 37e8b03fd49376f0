package journal

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"golang.org/x/sys/unix"
)

// fsLease is a lock on the journal file.
type fsLease struct {
	store   *fsStore
	id, dir string
	log     *os.File
	// Where the next commit goes. The first Append finds out.
	position int
	offset   int64
}

func (s *fsStore) lock(id string) (*fsLease, error) {
	dir := filepath.Join(s.invocations, id)
	log, err := lockByte(filepath.Join(dir, journalFile), 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(log.Fd()), &stat); err != nil || stat.Nlink == 0 { // deleted while we opened it
		log.Close()
		return nil, ErrBusy
	}
	// The last holder may have died between a write and its sync, and we are about to replay that write.
	if err := log.Sync(); err != nil {
		log.Close()
		return nil, err
	}
	return &fsLease{store: s, id: id, dir: dir, log: log}, nil
}

// lockByte opens a file and locks one byte of it, until unlock or the end of the process.
func lockByte(path string, offset int64) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: 1})
	if err == nil {
		return file, nil
	}
	file.Close()
	if errors.Is(err, unix.EAGAIN) {
		return nil, ErrBusy
	}
	return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
}

func unlock(file *os.File) {
	// Closing is not enough while a child between fork and exec shares the descriptor.
	_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
	file.Close()
}

func (l *fsLease) Append(_ context.Context, entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	return about(l.id, l.append(entries))
}

func (l *fsLease) append(entries []Entry) error {
	if l.position == 0 {
		committed, length, err := l.store.readLog(l.id)
		if err != nil {
			return err
		}
		if err := l.log.Truncate(length); err != nil { // cuts off a torn commit
			return err
		}
		l.position, l.offset = len(committed)+1, length
	}
	line, err := encodeLine(l.position, entries)
	if err != nil {
		return err
	}
	if _, err = l.log.WriteAt(line, l.offset); err == nil {
		err = unix.Fdatasync(int(l.log.Fd()))
	}
	if err != nil {
		l.position = 0
		return err
	}
	l.position, l.offset = l.position+len(entries), l.offset+int64(len(line))
	return nil
}

func (l *fsLease) Save(_ context.Context, invocation Invocation) error {
	return about(l.id, l.save(invocation))
}

func (l *fsLease) save(invocation Invocation) error {
	if _, err := l.log.Stat(); err != nil { // released
		return err
	}
	encoded, err := encodeRecord(invocation)
	if err != nil {
		return err
	}
	// A crash may leave a marker that is not needed, never the lack of one that is.
	if !invocation.DueAt.IsZero() {
		if err := errors.Join(os.WriteFile(l.marker(), nil, 0o600), atomicfile.SyncFolder(l.store.queue)); err != nil {
			return err
		}
	}
	if err := replaceFile(filepath.Join(l.dir, recordFile), append(encoded, '\n')); err != nil {
		return err
	}
	if invocation.DueAt.IsZero() {
		return os.RemoveAll(l.marker())
	}
	return nil
}

func (l *fsLease) marker() string { return filepath.Join(l.store.queue, l.id) }

// replaceFile is for the lease's holder only, since its draft has a fixed name.
func replaceFile(path string, content []byte) error {
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return atomicfile.SyncFolder(filepath.Dir(path))
}

func (l *fsLease) Delete(context.Context) error {
	if err := errors.Join(os.Remove(filepath.Join(l.dir, recordFile)), atomicfile.SyncFolder(l.dir)); err != nil {
		return about(l.id, err)
	}
	return about(l.id, errors.Join(os.RemoveAll(l.marker()), os.RemoveAll(l.dir)))
}

func (l *fsLease) Lost() <-chan struct{} { return nil }

func (l *fsLease) Release() { unlock(l.log) }
