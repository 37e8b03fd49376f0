// Package rights makes system calls with the rights of a sandbox's root: over any file whose owner is one of the
// sandbox's ids, and over no other.
//
// A capability of the caller's own would hold over the host's files too, and without root there is none. So a call
// is first made with no capability, and if it is denied, again by a deputy: a child in a user namespace that has
// just the sandbox's ids. The kernel then draws the line.
package rights

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/host/osthread"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"golang.org/x/sys/unix"
)

// Owner is a user and a group.
type Owner struct{ UID, GID int }

// Sandbox says whose rights to take.
type Sandbox struct {
	// Root is the sandbox's root, as the caller's namespace numbers it. 0 is a caller that has every right already.
	Root Owner
	// Maker owns new files, and is numbered as in the sandbox.
	Maker Owner
}

// thread is one that With runs. Like the kernel's own credentials, these rights belong to a thread.
type thread struct {
	Sandbox
	deputy *deputy // nil until one is needed
}

var threads sync.Map // thread id to *thread

// With runs do on a thread where Call and Chown have a sandbox's rights, and which has no umask.
func With(sandbox Sandbox, do func() error) error {
	return osthread.Disposable(func() error {
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			return fmt.Errorf("unshare the umask: %w", err)
		}
		unix.Umask(0)
		if sandbox.Root.UID == 0 {
			return do()
		}
		if sandbox.Root.UID != os.Geteuid() {
			if err := become(sandbox.Root); err != nil {
				return fmt.Errorf("take the sandbox's ids: %w", err)
			}
		}
		current := &thread{Sandbox: sandbox}
		threads.Store(unix.Gettid(), current)
		defer threads.Delete(unix.Gettid())
		defer func() { current.deputy.stop() }()
		return do()
	})
}

// become changes the calling thread alone.
func become(owner Owner) error {
	if _, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, 0, 0, 0); errno != 0 {
		return errno
	}
	_, _ = unix.Setfsgid(owner.GID), unix.Setfsuid(owner.UID) // they report no failure, so read back
	gid, _ := unix.SetfsgidRetGid(-1)
	uid, _ := unix.SetfsuidRetUid(-1)
	if uid != owner.UID || gid != owner.GID {
		return unix.EPERM
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

func currentThread() *thread {
	stored, _ := threads.Load(unix.Gettid())
	current, _ := stored.(*thread)
	return current
}

// Call makes a system call. Each argument is an int, a string, or a []byte that the kernel may read or fill.
// Outside With, it has the caller's own rights. The deputy numbers ids as the sandbox does, so do not
// read or set an owner with it: use fstat on a handle, and Chown.
func Call(number uintptr, args ...any) (int, error) {
	current := currentThread()
	if current != nil && current.Maker != (Owner{}) {
		return current.delegate(number, args)
	}
	result, err := callHere(number, args)
	if current == nil || !errors.Is(err, os.ErrPermission) {
		return result, err
	}
	return current.delegate(number, args)
}

// Chown gives a file to ids of the sandbox, or outside With to the caller's. It follows no link at the end of
// the name, and an empty name stands for dir itself.
func Chown(dir int, name string, uid, gid int) error {
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH
	current := currentThread()
	if current == nil {
		return unix.Fchownat(dir, name, uid, gid, flags)
	}
	_, err := current.delegate(unix.SYS_FCHOWNAT, []any{dir, name, uid, gid, flags})
	return err
}

func (t *thread) delegate(number uintptr, args []any) (result int, err error) {
	if t.deputy == nil {
		t.deputy, err = startDeputy(userns.MapOf(t.Root.UID, t.Root.GID), t.Maker)
		if err != nil {
			return -1, fmt.Errorf("take the rights of the sandbox's root: %w", err)
		}
	}
	return t.deputy.call(number, args...)
}

func callHere(number uintptr, args []any) (int, error) {
	room := make([]byte, roomFor(args))
	var pinner runtime.Pinner // the kernel gets addresses in it as plain numbers
	pinner.Pin(&room[0])
	defer pinner.Unpin()
	return callIn(room, args, func(value [6]uintptr) (uintptr, syscall.Errno) {
		result, _, errno := unix.Syscall6(number, value[0], value[1], value[2], value[3], value[4], value[5])
		return result, errno
	})
}
