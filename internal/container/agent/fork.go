package agent

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// This file does what syscall.ForkExec cannot: between fork and exec the child
// closes the agent's descriptors before it resolves a path, joins v1 cgroups,
// drops capabilities and installs a filter. The child has one thread and no
// runtime, so nothing here may allocate, store a pointer or grow the stack.

// cloneArgs is the kernel's struct clone_args.
type cloneArgs struct {
	flags, _, _, _, exitSignal, _, _, _, _, _, cgroup uint64
}

type forkPlan struct {
	privileges
	clone cloneArgs
	// fds become descriptors 0 and up: the command's own, the report pipe, and on v2 the cgroup namespace.
	// On v1 the last are pids.current, the workloads' tasks files and the command's.
	fds              []uintptr
	report           uintptr // the index of the report pipe
	shared           uintptr // how many tasks files are the workloads'
	pidsMax          int64
	terminal         bool
	noGrowth         bool // no file may grow
	filter           *unix.SockFprog
	randomised       *unix.SockFprog // a second filter, or nil
	dir              *byte
	paths, args, env []*byte // each ends with nil

	// Room for the child to work in.
	reportAt  uintptr
	buffer    [24]byte
	noBytes   unix.Rlimit
	noSignal  uint64
	byDefault [4]uint64 // struct sigaction, with SIG_DFL
	failure   forkFailure
}

type forkStep uintptr

const (
	stepFiles forkStep = iota
	stepCgroup
	stepPids
	stepSession
	stepPrivileges
	stepDir
	stepExec
)

// forkFailure is what a child that could not exec writes to the report pipe.
type forkFailure struct {
	step  forkStep
	errno syscall.Errno
}

//go:nosplit
//go:norace
func fork(p *forkPlan) (uintptr, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall(unix.SYS_CLONE3, uintptr(unsafe.Pointer(&p.clone)), unsafe.Sizeof(p.clone), 0)
	if pid != 0 || errno != 0 {
		return pid, errno
	}
	p.arrangeFiles()
	p.joinCgroups()
	p.startSession()
	p.installFilters()
	p.dropPrivileges()
	p.call(stepDir, unix.SYS_CHDIR, uintptr(unsafe.Pointer(p.dir)), 0, 0)
	p.fail(stepExec, p.execute())
	return 0, 0
}

//go:nosplit
//go:norace
func (p *forkPlan) arrangeFiles() {
	count := uintptr(len(p.fds))
	p.reportAt = p.fds[p.report]
	for i, fd := range p.fds {
		if fd < count { // in the way of another
			p.fds[i] = p.call(stepFiles, unix.SYS_FCNTL, fd, unix.F_DUPFD_CLOEXEC, count)
		}
	}
	p.reportAt = p.fds[p.report]
	for i, fd := range p.fds {
		var flags uintptr
		if uintptr(i) >= p.report {
			flags = unix.O_CLOEXEC
		}
		p.call(stepFiles, unix.SYS_DUP3, fd, uintptr(i), flags)
	}
	p.reportAt = p.report
	p.call(stepFiles, unix.SYS_CLOSE_RANGE, count, 1<<32-1, 0)
}

// joinCgroups leaves the child in its own cgroup, in a namespace whose root is the workloads' cgroup. That is
// also the root of the mounts in /sys/fs/cgroup, so that a runtime can follow /proc/self/cgroup into them.
//
// On v1 it writes 0, for the calling thread, which spares the kernel the grace
// period of several milliseconds that moving a process by its pid takes.
//
//go:nosplit
//go:norace
func (p *forkPlan) joinCgroups() {
	first := p.report + 1
	if p.clone.flags&unix.CLONE_INTO_CGROUP != 0 {
		p.call(stepCgroup, unix.SYS_SETNS, first, unix.CLONE_NEWCGROUP, 0)
		p.call(stepFiles, unix.SYS_CLOSE_RANGE, first, 1<<32-1, 0)
		return
	}
	p.buffer[0] = '0'
	for fd := first + 1; fd < uintptr(len(p.fds)); fd++ {
		p.call(stepCgroup, unix.SYS_WRITE, fd, uintptr(unsafe.Pointer(&p.buffer)), 1)
		if fd == first+p.shared {
			p.call(stepCgroup, unix.SYS_UNSHARE, unix.CLONE_NEWCGROUP, 0, 0)
		}
	}
	// The kernel lets a process move into a cgroup that is full.
	size := p.call(stepCgroup, unix.SYS_READ, first, uintptr(unsafe.Pointer(&p.buffer)), uintptr(len(p.buffer)))
	var current int64
	for i := uintptr(0); i < size && p.buffer[i] != '\n'; i++ {
		current = 10*current + int64(p.buffer[i]-'0')
	}
	if current > p.pidsMax {
		p.fail(stepPids, syscall.EAGAIN)
	}
	p.call(stepFiles, unix.SYS_CLOSE_RANGE, first, 1<<32-1, 0)
}

//go:nosplit
//go:norace
func (p *forkPlan) startSession() {
	p.call(stepSession, unix.SYS_SETSID, 0, 0, 0)
	if p.terminal {
		p.call(stepSession, unix.SYS_IOCTL, 0, unix.TIOCSCTTY, 0)
	}
	// A program would inherit all that the agent ignores. This fails only for SIGKILL and SIGSTOP.
	for number := uintptr(1); number <= signalCount; number++ {
		_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION,
			number, uintptr(unsafe.Pointer(&p.byDefault)), 0, signalCount/8, 0, 0)
	}
	_, _, errno := syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK,
		unix.SIG_SETMASK, uintptr(unsafe.Pointer(&p.noSignal)), 0, signalCount/8, 0, 0)
	if errno != 0 {
		p.fail(stepSession, errno)
	}
}

// execute tries each path as a shell does, and returns why none would do.
//
//go:nosplit
//go:norace
func (p *forkPlan) execute() syscall.Errno {
	why := syscall.ENOENT
	for i := 0; p.paths[i] != nil; i++ {
		_, _, errno := syscall.RawSyscall(unix.SYS_EXECVE, uintptr(unsafe.Pointer(p.paths[i])),
			uintptr(unsafe.Pointer(&p.args[0])), uintptr(unsafe.Pointer(&p.env[0])))
		if errno == syscall.EACCES {
			why = errno
		} else if errno != syscall.ENOENT && errno != syscall.ENOTDIR {
			return errno
		}
	}
	return why
}

//go:nosplit
//go:norace
func (p *forkPlan) call(step forkStep, number, a, b, c uintptr) uintptr {
	result, _, errno := syscall.RawSyscall6(number, a, b, c, 0, 0, 0)
	if errno != 0 {
		p.fail(step, errno)
	}
	return result
}

//go:nosplit
//go:norace
func (p *forkPlan) fail(step forkStep, errno syscall.Errno) {
	p.failure = forkFailure{step, errno}
	_, _, _ = syscall.RawSyscall6(unix.SYS_WRITE,
		p.reportAt, uintptr(unsafe.Pointer(&p.failure)), unsafe.Sizeof(p.failure), 0, 0, 0)
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, 127, 0, 0, 0, 0, 0)
	}
}
