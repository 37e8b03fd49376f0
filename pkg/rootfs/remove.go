package rootfs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxRemoveDepth bounds the descriptors that RemoveAll holds. A deeper folder is moved to the top first.
const maxRemoveDepth = 64

// RemoveAll removes a tree that a sandbox may have shaped, of any depth and
// with any modes. It follows no link, and stops with an error at a mount. A
// path that does not exist counts as removed.
func RemoveAll(path string) error {
	parent, err := os.OpenFile(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err == nil {
		defer parent.Close()
		err = removeAt(nil, parent, filepath.Base(path), 0)
	}
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, unix.EXDEV) || errors.Is(err, unix.EBUSY):
		return fmt.Errorf("remove %s: something is mounted in it (%w); unmount that and try again", path, err)
	}
	return fmt.Errorf("remove %s: %w", path, err)
}

func removeAt(top, parent *os.File, name string, depth int) error {
	err := unix.Unlinkat(int(parent.Fd()), name, 0)
	if !errors.Is(err, unix.EISDIR) {
		return err
	}
	if unix.Unlinkat(int(parent.Fd()), name, unix.AT_REMOVEDIR) == nil {
		return nil
	}
	dir, err := openToEmpty(parent, name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if depth == maxRemoveDepth {
		return unix.Renameat(int(parent.Fd()), name, int(top.Fd()), rand.Text())
	}
	if top == nil {
		top = dir
	}
	for {
		// Removing entries disturbs a folder's order, so each batch starts over.
		if _, err := dir.Seek(0, io.SeekStart); err != nil {
			return err
		}
		names, err := dir.Readdirnames(4096)
		if errors.Is(err, io.EOF) {
			return unix.Unlinkat(int(parent.Fd()), name, unix.AT_REMOVEDIR)
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if err := removeAt(top, dir, name, depth+1); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
}

// openToEmpty opens a folder and gives its owner the rights to empty it.
func openToEmpty(parent *os.File, name string) (*os.File, error) {
	handle, err := openAt(int(parent.Fd()), name, unix.O_PATH|unix.O_DIRECTORY, unix.RESOLVE_NO_SYMLINKS|unix.RESOLVE_NO_XDEV)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	if info, err := handle.Stat(); err == nil && info.Mode()&0o700 != 0o700 {
		_ = os.Chmod(fdPath(handle), 0o700) // if that matters, the next step says so
	}
	return openAt(int(handle.Fd()), ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
}
