package records

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Lock is a flock on an entry's folder. The launcher inherits it, so the call
// after a killed one waits until nothing of that one can still make anything.
// Package flock cannot serve here: it hides the descriptor to inherit, and polls where a wait must be able to end.
type Lock struct{ *os.File }

// Release frees the name.
func (l Lock) Release() {
	_ = unix.Flock(int(l.Fd()), unix.LOCK_UN) // for a launcher that is still exiting, too
	l.Close()
}

// Lock waits for the entry, and makes its folder first if create is set.
func (e Entry) Lock(ctx context.Context, create bool) (Lock, error) {
	for ctx.Err() == nil {
		if create {
			// MkdirAll says ErrExist of a folder that another caller made and removed meanwhile.
			err := os.MkdirAll(e.Dir, 0o700)
			if err != nil && !errors.Is(err, fs.ErrExist) {
				return Lock{}, err
			}
		}
		dir, err := os.Open(e.Dir)
		if errors.Is(err, fs.ErrNotExist) {
			info, err := os.Lstat(e.Dir)
			if create && (err != nil || info.IsDir()) {
				continue
			}
			return Lock{}, notFound(e.Name)
		}
		if err != nil {
			return Lock{}, err
		}
		if err := waitForLock(ctx, dir); err != nil {
			return Lock{}, fmt.Errorf("wait for another call on sandbox %q: %w", e.Name, err)
		}
		if e.is(dir) {
			return Lock{dir}, nil
		}
		dir.Close()
	}
	return Lock{}, ctx.Err()
}

// TryLock is Lock for a caller that does not wait.
func (e Entry) TryLock() (Lock, bool) {
	dir, err := os.Open(e.Dir)
	if err != nil {
		return Lock{}, false
	}
	if unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil || !e.is(dir) {
		dir.Close()
		return Lock{}, false
	}
	return Lock{dir}, true
}

// is reports whether dir is still the entry's folder, which the last holder of its lock may have removed.
func (e Entry) is(dir *os.File) bool {
	held, _ := dir.Stat()
	current, _ := os.Stat(e.Dir)
	return os.SameFile(held, current)
}

// waitForLock closes file if it fails.
func waitForLock(ctx context.Context, file *os.File) error {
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
