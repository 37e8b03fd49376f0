package agent

import (
	"fmt"
	"syscall"
	"unsafe"

	"github.com/nativesandbox/nativesandbox/internal/container/quota"
	"github.com/nativesandbox/nativesandbox/internal/container/seccomp"
	"golang.org/x/sys/unix"
)

const (
	signalCount  = 64
	maxOpenFiles = 1 << 20 // some programs close every possible descriptor when they start
)

// harden puts the agent out of its workloads' reach, and sets what they inherit.
func (a *agent) harden() error {
	if err := guardOwnLimits(); err != nil {
		return fmt.Errorf("guard the agent's resource limits: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("make the agent untraceable: %w", err)
	}
	if err := ignoreSignals(); err != nil {
		return err
	}
	if err := lowerLimit(unix.RLIMIT_NOFILE, maxOpenFiles); err != nil {
		return err
	}
	// One byte is too small for a core file, and unlike 0 also keeps the host's crash handler from running.
	if err := lowerLimit(unix.RLIMIT_CORE, 1); err != nil {
		return err
	}
	for _, resource := range []int{unix.RLIMIT_SIGPENDING, unix.RLIMIT_MSGQUEUE} {
		if err := takeShare(resource); err != nil {
			return err
		}
	}
	filter, err := seccomp.Sandbox()
	if err != nil {
		return err
	}
	a.workloadFilter, err = seccomp.Workload()
	if err != nil {
		return err
	}
	return seccomp.Install(filter)
}

// ignoreSignals undoes the Go runtime's handlers, so that a workload which may signal it cannot end it.
// The default action will not do: the kernel spares a PID 1 that only while its main thread is not blocking
// the signal, as it does in a handler. The launcher turns off the runtime's preemption signal.
func ignoreSignals() error {
	ignore := [4]uint64{1} // struct sigaction, with SIG_IGN
	for number := syscall.Signal(1); number <= signalCount; number++ {
		if number == syscall.SIGKILL || number == syscall.SIGSTOP || number == syscall.SIGCHLD {
			continue
		}
		_, _, errno := syscall.RawSyscall6(unix.SYS_RT_SIGACTION,
			uintptr(number), uintptr(unsafe.Pointer(&ignore)), 0, signalCount/8, 0, 0)
		if errno != 0 {
			return fmt.Errorf("ignore signal %d: %w", number, errno)
		}
	}
	return nil
}

// takeShare lowers a limit whose use the kernel also counts against the sandbox's creator.
func takeShare(resource int) error {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return fmt.Errorf("read resource limit %d: %w", resource, err)
	}
	return lowerLimit(resource, quota.Share(limit.Cur))
}

func lowerLimit(resource int, most uint64) error {
	var limit unix.Rlimit
	err := unix.Getrlimit(resource, &limit)
	most = min(most, limit.Max)
	if err == nil {
		err = unix.Setrlimit(resource, &unix.Rlimit{Cur: most, Max: most})
	}
	if err != nil {
		return fmt.Errorf("set resource limit %d: %w", resource, err)
	}
	return nil
}
