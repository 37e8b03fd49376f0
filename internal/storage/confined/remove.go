package confined

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/storage/rights"
	"golang.org/x/sys/unix"
)

// maxRemoveDepth bounds the descriptors that RemoveAt holds. A deeper folder is moved to the top first.
const maxRemoveDepth = 64

// RemoveAt removes a file, or a tree of any depth and with any modes. It follows no link and enters no mount.
func RemoveAt(ctx context.Context, parent *os.File, name string) error {
	return removeAt(ctx, nil, parent, name, 0)
}

func removeAt(ctx context.Context, top, parent *os.File, name string, depth int) error {
	if err := refuseMountPoint(int(parent.Fd()), name); err != nil {
		return err
	}
	err := unlinkAt(int(parent.Fd()), name, 0)
	if !errors.Is(err, unix.EISDIR) {
		return err
	}
	if unlinkAt(int(parent.Fd()), name, unix.AT_REMOVEDIR) == nil {
		return nil
	}
	dir, err := openToEmpty(parent, name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if depth == maxRemoveDepth {
		return renameAt(int(parent.Fd()), name, int(top.Fd()), rand.Text())
	}
	if top == nil {
		top = dir
	}
	for ctx.Err() == nil {
		// Removing entries disturbs a folder's order, so each batch starts over.
		if _, err := dir.Seek(0, io.SeekStart); err != nil {
			return err
		}
		names, err := dir.Readdirnames(4096)
		if errors.Is(err, io.EOF) {
			return unlinkAt(int(parent.Fd()), name, unix.AT_REMOVEDIR)
		} else if err != nil {
			return err
		}
		for _, name := range names {
			err := removeAt(ctx, top, dir, name, depth+1)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return ctx.Err()
}

// refuseMountPoint makes the check that the kernel makes only for mounts in the
// caller's own namespace. It would let the host remove or replace a sandbox's mount point, and the mount with it.
func refuseMountPoint(dir int, name string) error {
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT
	var stat unix.Statx_t
	if err := call(unix.SYS_STATX, dir, name, flags, 0, rights.Bytes(&stat)); err != nil {
		return err
	}
	if stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return unix.EBUSY
	}
	return nil
}

// openToEmpty opens a folder and gives its owner the rights to empty it.
func openToEmpty(parent *os.File, name string) (*os.File, error) {
	handle, err := OpenAt(int(parent.Fd()), name, unix.O_PATH|unix.O_DIRECTORY,
		unix.RESOLVE_NO_SYMLINKS|unix.RESOLVE_NO_XDEV)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err == nil && info.Mode()&0o700 != 0o700 {
		_ = call(unix.SYS_FCHMODAT, unix.AT_FDCWD, FDPath(handle), 0o700) // if that matters, the next step says so
	}
	return OpenAt(int(handle.Fd()), ".", unix.O_RDONLY|unix.O_DIRECTORY, 0)
}
