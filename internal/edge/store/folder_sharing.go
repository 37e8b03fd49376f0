package store

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"golang.org/x/sys/unix"
)

// This file lets several gateways share one Folder: it has the locks, and the stamps by which they see a change.

// clockStep is the most by which a file system rounds its times. Two changes within it may leave one time.
const clockStep = 2 * time.Second

// locked runs work while no other goroutine or process does so for the same key.
// Each key is one byte of one file, so no lock has to be removed.
func (f *Folder) locked(key string, work func() error) error {
	file, err := os.OpenFile(f.path("lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(crc32.ChecksumIEEE([]byte(key))), Len: 1}
	err = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLKW, &lock)
	}
	if err != nil {
		return fmt.Errorf("locking %s: %w", file.Name(), err)
	}
	// A child that is between its fork and its exec shares the file, and would keep the lock past Close.
	lock.Type = unix.F_UNLCK
	defer func() { _ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &lock) }()
	return work()
}

// stampOf is empty for a file that is missing. A settled stamp is sure to change when the file does.
func stampOf(path string) (stamp string, settled bool, err error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", true, nil
	}
	if err != nil {
		return "", false, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	settled = time.Since(time.Unix(stat.Ctim.Unix())).Abs() > clockStep
	// The stamp changes once more as it settles, in case it has hidden a second change.
	return fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano(), settled), settled, nil
}

// Stamps looks at each record only if their folder has changed, as it does at each rename.
func (f *Folder) Stamps(context.Context) (Stamps, error) {
	routing, _, err := stampOf(f.path("routing.json"))
	if err != nil {
		return Stamps{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	folder, settled, err := stampOf(f.path("functions"))
	if err != nil {
		return Stamps{}, err
	}
	if !settled || folder != f.listedAt || f.listed == nil {
		listed, err := f.listRecords()
		if err != nil {
			return Stamps{}, err
		}
		f.listed = listed
		f.listedAt = folder
	}
	return Stamps{Functions: f.listed, Routing: routing}, nil
}

func (f *Folder) listRecords() (map[string]string, error) {
	entries, err := os.ReadDir(f.path("functions"))
	if err != nil {
		return nil, err
	}
	stamps := make(map[string]string, len(entries))
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), recordSuffix)
		if ok && manifest.ValidName(name) {
			stamps[name], _, _ = stampOf(f.recordPath(name)) // Read reports what is wrong with it
		}
	}
	return stamps, nil
}
