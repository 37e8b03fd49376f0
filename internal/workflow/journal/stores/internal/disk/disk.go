// Package disk holds what the stores that live in a folder share: durable folders, and the locks behind leases.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"golang.org/x/sys/unix"
)

// MakeFolder makes a folder, with any missing parents, that will survive a power cut.
func MakeFolder(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MakeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	err := os.Mkdir(dir, 0o700)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return atomicfile.SyncFolder(filepath.Dir(dir))
}

// LockByte opens a file and locks one byte of it, until Unlock or the end of the process.
// It fails with journal.ErrBusy if another holds that byte.
//
// gofrs/flock cannot do this. It locks whole files, where the sqlite store has a byte for each invocation. And the
// kernel keeps its flock(2) locks apart from these, so two releases that share a store would both get one lease.
func LockByte(path string, offset int64) (*os.File, error) {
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
		return nil, journal.ErrBusy
	}
	return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
}

// Unlock ends a lock of LockByte, and closes its file.
func Unlock(file *os.File) {
	// Closing is not enough while a child between fork and exec shares the descriptor.
	_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
	file.Close()
}
