package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

// tmpfs is a folder whose files count as memory. It stays smaller than the memory limit,
// so that filling it gives ENOSPC and does not leave the sandbox with no room to run.
type tmpfs struct {
	path  string // beneath the sandbox's root
	bytes int64
}

func tmpfsFolders(want records.Settings) []tmpfs {
	folders := []tmpfs{{"dev/shm", want.ShmSize()}}
	fromHost := slices.ContainsFunc(want.Mounts, func(mount records.Mount) bool { return mount.Target == "/tmp" })
	if want.ReadOnly && !fromHost {
		folders = append(folders, tmpfs{"tmp", want.TmpBytes()})
	}
	return folders
}

// open follows no link, since the sandbox shapes its root.
func (t tmpfs) open(root *os.File) (*os.File, error) {
	const resolve = unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS
	return confined.OpenAt(agentproto.Descriptor(root), t.path, unix.O_PATH|unix.O_DIRECTORY, resolve)
}

func (u update) resizeTmpfs(ctx context.Context) error {
	if u.root == nil {
		return nil
	}
	for _, folder := range tmpfsFolders(u.to.Record.Settings) {
		if err := u.resize(ctx, folder); err != nil {
			size := units.Bytes(folder.bytes)
			return fmt.Errorf("resize /%s of sandbox %q to %v: %w", folder.path, u.to.Name(), size, err)
		}
	}
	return nil
}

func (u update) resize(ctx context.Context, folder tmpfs) error {
	mount, err := folder.open(u.root)
	if err != nil {
		return err
	}
	defer mount.Close()
	wanted := WholePages(units.Bytes(folder.bytes)).Bytes()
	size, _, err := measureTmpfs(mount)
	if err != nil || size == wanted {
		return err
	}
	control, err := u.pick(ctx, mount)
	if err != nil {
		return err
	}
	defer control.Close()
	setErr := unix.FsconfigSetString(agentproto.Descriptor(control), "size", strconv.FormatInt(wanted, 10))
	if setErr == nil {
		setErr = unix.FsconfigReconfigure(agentproto.Descriptor(control))
	}
	size, used, err := measureTmpfs(mount)
	switch {
	case err != nil || size == wanted:
		return err
	case used > wanted:
		return errkind.Errorf(errkind.ErrInUse, "it holds %s; remove some of its files first",
			units.Bytes(used).Rounded())
	case setErr != nil:
		return setErr
	}
	return errkind.Errorf(errkind.ErrUnsupported, "its size reads %v afterwards; use a stock Linux kernel",
		units.Bytes(size))
}

// pick returns the file that reconfigures a mount. Without root, only a launcher may open it.
func (u update) pick(ctx context.Context, mount *os.File) (*os.File, error) {
	fd, err := unix.Fspick(agentproto.Descriptor(mount), "", unix.FSPICK_EMPTY_PATH|unix.FSPICK_CLOEXEC)
	if err != nil {
		return u.to.host.askLauncher(ctx, u.held, launch.Pick, struct{}{}, mount)
	}
	return os.NewFile(uintptr(fd), "file system context"), nil
}

func measureTmpfs(mount *os.File) (size, used int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(agentproto.Descriptor(mount), &stat); err != nil {
		return 0, 0, err
	}
	if stat.Type != unix.TMPFS_MAGIC {
		return 0, 0, errors.New("it is not a tmpfs")
	}
	return int64(stat.Blocks) * stat.Bsize, int64(stat.Blocks-stat.Bfree) * stat.Bsize, nil
}
