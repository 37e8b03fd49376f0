package rootfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/rights"
	"golang.org/x/sys/unix"
)

// RemoveAll removes a tree that a sandbox may have shaped, of any depth and
// with any modes. It follows no link, and stops with an error at a mount. A
// path that does not exist counts as removed.
func RemoveAll(path string) error {
	parent, err := os.OpenFile(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err == nil {
		defer parent.Close()
		err = removeAt(parent, filepath.Base(path))
	}
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, unix.EXDEV) || errors.Is(err, unix.EBUSY):
		return fmt.Errorf("remove %s: something is mounted in it (%w); unmount that and try again", path, err)
	}
	return fmt.Errorf("remove %s: %w", path, err)
}

// removeAt takes the rights of a sandbox's root if the caller needs them, for the files of its other users.
func removeAt(parent *os.File, name string) error {
	remove := func() error { return confined.RemoveAt(context.Background(), parent, name) }
	err := remove()
	if os.Geteuid() == 0 || !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return rights.With(rights.Sandbox{Root: rights.Owner{UID: os.Geteuid(), GID: os.Getegid()}}, remove)
}
