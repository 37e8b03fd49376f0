// Package confined reads and writes, from the host, files that a sandbox
// controls and may be changing at that moment. Three rules make that safe: the
// kernel resolves each path inside the sandbox's root; the work is done with the
// rights of the sandbox's root; and nothing is opened for I/O until a
// path-only handle has shown it to be a plain file or folder.
package confined

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/rights"
	"golang.org/x/sys/unix"
)

// ErrSpecial means that a path names a device, a FIFO, a socket, or a file of /proc or /sys.
var ErrSpecial = errors.New("not a plain file or folder")

// Root is a sandbox's file system. Paths given to its methods are absolute within it.
type Root struct {
	Dir      *os.File
	UID, GID int   // the sandbox's root user, as the caller's namespace numbers it
	Maker    Owner // of new files; root by default
}

// FDPath names an open file for calls that take only a path.
func FDPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

// OpenAt is openat2, tried again when a rename or a mount anywhere on the host disturbs it.
func OpenAt(dir int, name string, flags int, resolve uint64) (*os.File, error) {
	return openAt(dir, name, unix.OpenHow{Flags: uint64(flags), Resolve: resolve})
}

func openAt(dir int, name string, how unix.OpenHow) (*os.File, error) {
	how.Flags |= unix.O_CLOEXEC
	for try := 0; ; try++ {
		fd, err := rights.Call(unix.SYS_OPENAT2, dir, name, rights.Bytes(&how), unix.SizeofOpenHow)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		}
		if try == 1000 || !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

// act runs do with the rights of the sandbox's root, and with no umask. It must make its calls with rights.Call.
func (r Root) act(do func() error) error {
	return rights.With(rights.Sandbox{Root: Owner{UID: r.UID, GID: r.GID}, Maker: r.Maker}, do)
}

const inRoot = unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS

// Locate returns a path-only handle, following links as the sandbox would.
func (r Root) Locate(name string) (*os.File, error) {
	return OpenAt(int(r.Dir.Fd()), name, unix.O_PATH, inRoot)
}

// Ensure is Locate, after making name, empty, and the folders above it if they are missing.
func (r Root) Ensure(name string, isDir bool) (handle *os.File, err error) {
	err = r.act(func() error {
		handle, err = ensure(r, name, isDir)
		return err
	})
	return handle, err
}

// locator finds paths on the host or in a sandbox.
type locator interface {
	Locate(name string) (*os.File, error)
}

// ensure asks for the modes that a sandbox's umask would leave.
func ensure(in locator, name string, isDir bool) (*os.File, error) {
	handle, err := in.Locate(name)
	above, base := split(name)
	if !errors.Is(err, fs.ErrNotExist) || base == "" {
		return handle, err
	}
	parent, err := ensure(in, above, true)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if isDir {
		err = mkdirAt(int(parent.Fd()), base, 0o755)
	} else {
		err = call(unix.SYS_MKNODAT, int(parent.Fd()), base, unix.S_IFREG|0o644, 0)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, &fs.PathError{Op: "create", Path: name, Err: err}
	}
	return in.Locate(name)
}

// split does not clean, because what ".." means after a link is for the kernel to say. The root has no base.
func split(name string) (above, base string) {
	name = strings.TrimRight(name, "/")
	slash := strings.LastIndex(name, "/")
	return "/" + strings.TrimLeft(name[:slash+1], "/"), name[slash+1:]
}

// inspect returns ErrSpecial for all but a plain file, a folder and a link.
func inspect(handle *os.File) (fs.FileInfo, error) {
	info, err := handle.Stat()
	if err != nil {
		return nil, err
	}
	var system unix.Statfs_t
	if err := unix.Fstatfs(int(handle.Fd()), &system); err != nil {
		return nil, err
	}
	switch system.Type {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC,
		unix.DEVPTS_SUPER_MAGIC:
	default:
		if info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) == 0 {
			return info, nil
		}
	}
	return nil, &fs.PathError{Op: "open", Path: handle.Name(), Err: ErrSpecial}
}

// reopen opens for I/O the very file that handle holds. It does not wait for a lease.
func reopen(handle *os.File, flags int) (*os.File, error) {
	fd, err := rights.Call(unix.SYS_OPENAT, unix.AT_FDCWD, FDPath(handle), flags|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: handle.Name(), Err: err}
	}
	return os.NewFile(uintptr(fd), handle.Name()), nil
}

// openPlain is reopen for a handle that must be a plain file.
func openPlain(handle *os.File, flags int) (*os.File, error) {
	info, err := inspect(handle)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, &fs.PathError{Op: "open", Path: handle.Name(), Err: unix.EISDIR}
	}
	return reopen(handle, flags)
}

func readLink(handle *os.File) (string, error) {
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(int(handle.Fd()), "", buffer)
	if err != nil {
		return "", &fs.PathError{Op: "readlink", Path: handle.Name(), Err: err}
	}
	return string(buffer[:n]), nil
}
