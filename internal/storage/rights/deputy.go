package rights

import (
	"errors"
	"os"
	"syscall"
	"unsafe"

	"github.com/nativesandbox/nativesandbox/internal/host/osthread"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"golang.org/x/sys/unix"
)

// deputy is a child that makes system calls for this process. A process with threads cannot enter a user
// namespace itself. The two share their descriptors and a desk, so any call means the same in both.
type deputy struct {
	memory        []byte
	desk          *desk // in memory
	orders, dones [2]int
	process       *os.Process
	ended         chan struct{}
	gone          bool // it was killed
}

// desk is where the deputy finds a call, and leaves its outcome.
type desk struct {
	number uintptr
	args   [6]uintptr
	result uintptr
	errno  syscall.Errno
	token  uintptr         // the byte that goes through the pipes
	room   [128 << 10]byte // for two paths, or the largest extended attribute
}

func startDeputy(ids userns.Map, maker Owner) (*deputy, error) {
	d := &deputy{orders: [2]int{-1, -1}, dones: [2]int{-1, -1}}
	err := d.start(ids)
	if err == nil {
		err = d.takeIDs(ids, maker)
	}
	if err != nil {
		d.stop()
		return nil, err
	}
	return d, nil
}

func (d *deputy) start(ids userns.Map) (err error) {
	d.memory, err = unix.Mmap(-1, 0, int(unsafe.Sizeof(desk{})), unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_SHARED|unix.MAP_ANONYMOUS)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	d.desk = (*desk)(unsafe.Pointer(&d.memory[0]))
	if err := errors.Join(unix.Pipe2(d.orders[:], unix.O_CLOEXEC), unix.Pipe2(d.dones[:], unix.O_CLOEXEC)); err != nil {
		return err
	}
	started := make(chan error)
	d.ended = make(chan struct{})
	go func() {
		defer close(d.ended)
		_ = osthread.Disposable(func() error { return d.watch(ids, started) })
		_, _ = unix.Write(d.dones[1], []byte{0}) // so that no call waits for a deputy that was killed
	}()
	return <-started
}

// watch forks the deputy, and waits for its end. It has a thread of its own, with the caller's full rights,
// whose end would kill the deputy.
func (d *deputy) watch(ids userns.Map, started chan<- error) error {
	all := unix.Sigset_t{Val: [16]uint64{^uint64(0)}} // the deputy could not run Go's handlers
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &all, nil); err != nil {
		started <- err
		return nil
	}
	pid, errno := d.fork(uintptr(os.Getpid()))
	if errno != 0 {
		started <- os.NewSyscallError("clone", errno)
		return nil
	}
	d.process, _ = os.FindProcess(pid) // this never fails on Linux
	mapped := make(chan error)
	go func() { mapped <- ids.Apply(pid) }() // elsewhere, since a program would inherit the blocked signals
	started <- <-mapped
	for {
		if _, err := unix.Wait4(pid, nil, unix.WALL, nil); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// fork starts the deputy, which serves until it is killed. It has no Go runtime, so it must not allocate or grow
// its stack. It sends no signal when it ends, so that a wait for any child leaves it alone.
//
//go:nosplit
//go:norace
func (d *deputy) fork(parent uintptr) (int, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_FILES, 0, 0, 0, 0, 0)
	if pid != 0 || errno != 0 {
		return int(pid), errno
	}
	desk := d.desk
	for {
		// A change of ids undoes this, so it is set each time.
		_, _, _ = syscall.RawSyscall6(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0, 0)
		if now, _, _ := syscall.RawSyscall6(unix.SYS_GETPPID, 0, 0, 0, 0, 0, 0); now != parent {
			_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
		}
		token := uintptr(unsafe.Pointer(&desk.token))
		if n, _, _ := syscall.RawSyscall6(unix.SYS_READ, uintptr(d.orders[0]), token, 1, 0, 0, 0); n != 1 {
			_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
		}
		desk.result, _, desk.errno = syscall.RawSyscall6(desk.number,
			desk.args[0], desk.args[1], desk.args[2], desk.args[3], desk.args[4], desk.args[5])
		_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE, uintptr(d.dones[1]), token, 1, 0, 0, 0)
	}
}

// takeIDs leaves the deputy the maker's ids, and the capabilities that concern files.
func (d *deputy) takeIDs(ids userns.Map, maker Owner) error {
	const overFiles = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	kept := [2]unix.CapUserData{{Effective: overFiles, Permitted: overFiles}}
	var errs [6]error
	if ids.Groups.Rest != 0 { // otherwise the kernel allows no change
		_, errs[0] = d.call(unix.SYS_SETGROUPS, 0, 0)
	}
	_, errs[1] = d.call(unix.SYS_PRCTL, unix.PR_SET_KEEPCAPS, 1, 0, 0, 0)
	_, errs[2] = d.call(unix.SYS_SETRESGID, maker.GID, maker.GID, maker.GID)
	_, errs[3] = d.call(unix.SYS_SETRESUID, maker.UID, maker.UID, maker.UID)
	_, errs[4] = d.call(unix.SYS_CAPSET, Bytes(&header), Bytes(&kept))
	_, errs[5] = d.call(unix.SYS_UMASK, 0)
	return errors.Join(errs[:]...)
}

func (d *deputy) call(number uintptr, args ...any) (int, error) {
	return callIn(d.desk.room[:], args, func(values [6]uintptr) (uintptr, syscall.Errno) {
		if d.gone {
			return 0, unix.ESRCH
		}
		d.desk.number = number
		d.desk.args = values
		token := []byte{1}
		_, err := unix.Write(d.orders[1], token)
		if err == nil {
			_, err = unix.Read(d.dones[0], token) // Go's signals restart it
		}
		d.gone = err != nil || token[0] == 0
		if d.gone {
			return 0, unix.ESRCH
		}
		return d.desk.result, d.desk.errno
	})
}

// stop undoes as much of a start as was done. A nil deputy does nothing.
func (d *deputy) stop() {
	if d == nil {
		return
	}
	if d.process != nil {
		_ = d.process.Kill()
		defer func() { _ = d.process.Release() }()
	}
	if d.ended != nil {
		<-d.ended
	}
	for _, fd := range append(d.orders[:], d.dones[:]...) {
		unix.Close(fd)
	}
	_ = unix.Munmap(d.memory)
}
