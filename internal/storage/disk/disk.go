// Package disk caps what a sandbox stores by keeping it in an ext4 image of a
// fixed size. The image is never mounted in the host's namespace: each user
// holds a mount of its own, and the last to close it frees the loop device.
package disk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"golang.org/x/sys/unix"
)

// The folders of a disk.
const (
	Workspace = "workspace"
	Builds    = "builds"
	reserve   = "reserve"
)

const (
	// MinBytes leaves room beside the journal.
	MinBytes = 16 << 20
	// MaxBytes is well within the largest file of ext4.
	MaxBytes = 1 << 42

	blockSize     = 4096
	bytesPerInode = 8192
	// reserveFolders is more than it takes to make and mount the overlays of a build.
	reserveFolders = 24
)

// ErrUnsupported means that this host cannot cap a disk.
var ErrUnsupported = errors.New("cannot cap the disk")

// Format makes an image, whose workspace belongs to uid and gid. It takes all its space on the host at once.
func Format(ctx context.Context, path string, size int64, uid, gid int) error {
	if os.Geteuid() != 0 {
		return fmt.Errorf("%w: that needs root, to mount a loop device; "+
			"run as root, or leave out --disk and put --root on a file system of limited size", ErrUnsupported)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	forbidCopyOnWrite(file)
	if err := file.Truncate(size / blockSize * blockSize); err != nil {
		return err
	}
	err = run(ctx, nil, "mkfs.ext4", "-q", "-F", "-m", "0",
		"-b", strconv.Itoa(blockSize), "-i", strconv.Itoa(bytesPerInode),
		"-E", "lazy_itable_init=1,lazy_journal_init=1,nodiscard", "-O", "^resize_inode", path)
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%w: mkfs.ext4 is not on PATH; install e2fsprogs and add /usr/sbin to PATH, "+
			"or leave out --disk", ErrUnsupported)
	} else if err != nil {
		return err
	}
	// This comes after mkfs, which punches holes.
	if err := allocate(file); err != nil {
		return err
	}
	return change(path, func(top string) error {
		workspace := filepath.Join(top, Workspace)
		err := errors.Join(
			os.Mkdir(workspace, 0o755),
			os.Chmod(workspace, 0o755),
			os.Chown(workspace, uid, gid),
			os.Mkdir(filepath.Join(top, Builds), 0o700),
		)
		if err != nil {
			return err
		}
		FillReserve(top)
		return nil
	})
}

// Import copies a workspace and the folders of an overlay into an image, the latter as those of build.
// Owners, modes, links and extended attributes are kept. Nothing may be changing the originals.
func Import(ctx context.Context, path string, workspace *os.File, build string, overlay []*os.File) error {
	mount, err := Open(path)
	if err != nil {
		return err
	}
	defer mount.Close()
	copies := map[string]*os.File{Workspace: workspace}
	for _, folder := range overlay {
		copies[filepath.Join(Builds, build, filepath.Base(folder.Name()))] = folder
	}
	if err := os.MkdirAll(filepath.Join(confined.FDPath(mount), Builds, build), 0o700); err != nil {
		return err
	}
	for target, source := range copies {
		// Naming xattr makes a failure to copy one an error. An overlay keeps its deleted folders in them.
		err := run(ctx, []*os.File{source, mount}, "cp", "-aT", "--preserve=xattr", "/proc/self/fd/3/.",
			"/proc/self/fd/4/"+target)
		if err != nil {
			return err
		}
	}
	return syncMount(mount)
}

// Trim removes the overlays of every build but keep.
func Trim(path, keep string) error {
	return change(path, func(top string) error {
		builds, err := os.Open(filepath.Join(top, Builds))
		if err != nil {
			return err
		}
		defer builds.Close()
		names, err := builds.Readdirnames(0)
		for _, name := range names {
			if name != keep {
				err = errors.Join(err, confined.RemoveAt(context.Background(), builds, name))
			}
		}
		FillReserve(top)
		return err
	})
}

// MakeBuild returns the folder for a build's overlays, on the disk that is mounted at top.
// On a full disk it spends the reserve, so that the sandbox can still start.
func MakeBuild(top, build string) (string, error) {
	dir := filepath.Join(top, Builds, build)
	if isFull(top) {
		if err := os.RemoveAll(filepath.Join(top, reserve)); err != nil {
			return "", err
		}
	}
	return dir, os.MkdirAll(dir, 0o700)
}

func isFull(top string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(top, &stat) != nil || stat.Bavail < 4*reserveFolders || stat.Ffree < 4*reserveFolders
}

// FillReserve sets aside inodes and blocks, or as many as are free.
func FillReserve(top string) {
	for i := range reserveFolders {
		_ = os.MkdirAll(filepath.Join(top, reserve, strconv.Itoa(i)), 0o700)
	}
}

func change(path string, do func(top string) error) error {
	mount, err := Open(path)
	if err != nil {
		return err
	}
	defer mount.Close()
	if err := do(confined.FDPath(mount)); err != nil {
		return err
	}
	return syncMount(mount)
}

func syncMount(mount *os.File) error {
	top, err := os.Open(confined.FDPath(mount))
	if err != nil {
		return err
	}
	defer top.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(top.Fd())))
}

func run(ctx context.Context, files []*os.File, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	output := make(firstBytes, 0, 300)
	cmd.ExtraFiles = files
	cmd.Stderr = &output
	cmd.Env = []string{"LC_ALL=C"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread() // the signal comes when the thread ends
	defer runtime.UnlockOSThread()
	if err := cmd.Run(); err != nil {
		said, _, _ := bytes.Cut(output, []byte("\n"))
		return fmt.Errorf("%s: %w: %q", program, cmp.Or(ctx.Err(), err), said)
	}
	return nil
}

// firstBytes keeps as much as its capacity.
type firstBytes []byte

func (f *firstBytes) Write(p []byte) (int, error) {
	*f = append(*f, p[:min(len(p), cap(*f)-len(*f))]...)
	return len(p), nil
}
