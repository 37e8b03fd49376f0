package confined

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/rights"
	"golang.org/x/sys/unix"
)

// These are the calls of package unix, with the rights of the sandbox's root while a Root acts.

func call(number uintptr, args ...any) error {
	_, err := rights.Call(number, args...)
	return err
}

func mkdirAt(dir int, name string, mode fs.FileMode) error {
	return call(unix.SYS_MKDIRAT, dir, name, int(mode))
}

func unlinkAt(dir int, name string, flags int) error {
	return call(unix.SYS_UNLINKAT, dir, name, flags)
}

func renameAt(fromDir int, from string, toDir int, to string) error {
	return call(unix.SYS_RENAMEAT2, fromDir, from, toDir, to, 0)
}

// statAt follows no link at the end of name. An empty name stands for dir itself.
// It looks through a handle, so that the ids are always numbered as on the host.
func statAt(dir int, name string) (stat unix.Statx_t, err error) {
	if name != "" {
		dir, err = rights.Call(unix.SYS_OPENAT, dir, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return stat, err
		}
		defer unix.Close(dir)
	}
	err = unix.Statx(dir, "", unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS, &stat)
	return stat, err
}

func setTimes(file *os.File, when time.Time) error {
	times := [2]syscall.Timespec{syscall.NsecToTimespec(when.UnixNano())}
	times[1] = times[0]
	return call(unix.SYS_UTIMENSAT, unix.AT_FDCWD, FDPath(file), rights.Bytes(&times), 0)
}
