package relay

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/container/seccomp"
	"golang.org/x/sys/unix"
)

const (
	// maxMemory ends the relay if its other limits fail to hold it.
	maxMemory = 768 << 20
	// tightMemory is where the collector starts to work harder.
	tightMemory = 192 << 20
)

// Confine leaves this process one core, bounded memory and the network, for good.
// It can then open no file, start no program and signal no other process. Root becomes the given user.
func Confine(uid, gid int) error {
	runtime.GOMAXPROCS(1)
	debug.SetMemoryLimit(tightMemory)
	var memory unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_DATA, &memory); err != nil {
		return err
	}
	most := min(memory.Max, maxMemory)
	if err := unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: most, Max: most}); err != nil {
		return fmt.Errorf("limit the memory: %w", err)
	}
	if os.Geteuid() == 0 {
		if err := become(uid, gid); err != nil {
			return fmt.Errorf("become user %d: %w", uid, err)
		}
	}
	runtime.LockOSThread() // the filter takes no-new-privileges from this thread to the others
	defer runtime.UnlockOSThread()
	err := errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if err != nil {
		return err
	}
	filter, err := networkOnlyFilter()
	if err != nil {
		return err
	}
	return seccomp.Install(filter)
}

func become(uid, gid int) error {
	if uid == 0 || gid == 0 {
		return errors.New("only nativesandbox starts this program")
	}
	if err := syscall.Setgroups(nil); err != nil {
		return err
	}
	if err := syscall.Setresgid(gid, gid, gid); err != nil {
		return err
	}
	return syscall.Setresuid(uid, uid, uid)
}
