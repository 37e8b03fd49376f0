package fsstore

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores/internal/disk"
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
	log, err := disk.LockByte(filepath.Join(dir, journalFile), 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, journal.ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	err = unix.Fstat(int(log.Fd()), &stat)
	if err != nil || stat.Nlink == 0 { // deleted while we opened it
		log.Close()
		return nil, journal.ErrBusy
	}
	// The last holder may have died between a write and its sync, and we are about to replay that write.
	if err := log.Sync(); err != nil {
		log.Close()
		return nil, err
	}
	removeDrafts(dir)
	return &fsLease{store: s, id: id, dir: dir, log: log}, nil
}

// removeDrafts removes what a holder that was killed in Save left beside the record. A draft that stays does no harm.
func removeDrafts(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "."+recordFile) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func (l *fsLease) Append(_ context.Context, entries []journal.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	return journal.About(l.id, l.append(entries))
}

func (l *fsLease) append(entries []journal.Entry) error {
	if l.position == 0 {
		committed, length, err := l.store.readLog(l.id)
		if err != nil {
			return err
		}
		if err := l.log.Truncate(length); err != nil { // cuts off a torn commit
			return err
		}
		l.position = len(committed) + 1
		l.offset = length
	}
	line, err := encodeLine(l.position, entries)
	if err != nil {
		return err
	}
	_, err = l.log.WriteAt(line, l.offset)
	if err == nil {
		err = unix.Fdatasync(int(l.log.Fd()))
	}
	if err != nil {
		l.position = 0
		return err
	}
	l.position += len(entries)
	l.offset += int64(len(line))
	return nil
}

func (l *fsLease) Save(_ context.Context, invocation journal.Invocation) error {
	return journal.About(l.id, l.save(invocation))
}

func (l *fsLease) save(invocation journal.Invocation) error {
	if _, err := l.log.Stat(); err != nil { // released
		return err
	}
	encoded, err := journal.EncodeRecord(invocation)
	if err != nil {
		return err
	}
	// A crash may leave a marker that is not needed, never the lack of one that is.
	if !invocation.DueAt.IsZero() {
		if err := mark(l.store.queue, l.id); err != nil {
			return err
		}
	}
	if err := atomicfile.Write(filepath.Join(l.dir, recordFile), append(encoded, '\n'), 0o600); err != nil {
		return err
	}
	if err := l.store.unmarkMail(invocation); err != nil {
		return err
	}
	if invocation.DueAt.IsZero() {
		return os.RemoveAll(l.marker())
	}
	return nil
}

// mark makes an empty file durably.
func mark(folder, id string) error {
	if err := os.WriteFile(filepath.Join(folder, id), nil, 0o600); err != nil {
		return err
	}
	return atomicfile.SyncFolder(folder)
}

func (l *fsLease) marker() string { return filepath.Join(l.store.queue, l.id) }

func (l *fsLease) Delete(context.Context) error {
	if err := errors.Join(os.Remove(filepath.Join(l.dir, recordFile)), atomicfile.SyncFolder(l.dir)); err != nil {
		return journal.About(l.id, err)
	}
	mailMarker := filepath.Join(l.store.mail, l.id)
	return journal.About(l.id, errors.Join(os.RemoveAll(l.marker()), os.RemoveAll(mailMarker), os.RemoveAll(l.dir)))
}

func (l *fsLease) Lost() <-chan struct{} { return nil }

func (l *fsLease) Release() { disk.Unlock(l.log) }
