// Package agent is PID 1 of a sandbox. It starts commands for the host, reaps
// what they leave, and keeps the detached processes and the sandbox's deadlines.
//
// It holds descriptors of the host's cgroup folders, so it never resolves a path
// that a workload can influence. Its children do, once they have closed those.
package agent

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/seccomp"
	"golang.org/x/sys/unix"
)

type agent struct {
	setup          agentproto.Setup
	files          []*os.File
	cgroups        *cgroups
	diskGuard      *diskGuard
	processes      *processTable
	workloadFilter *unix.SockFprog
	// shutDown kills the workloads and exits. It is a field so that a test, which is not PID 1, can do neither.
	shutDown func()
	// isUnused is true of a spare, until it has a name or a command.
	isUnused atomic.Bool

	mutex         sync.Mutex
	waiting       map[int]chan<- exit // by pid
	connections   map[*agentproto.Conn]bool
	hasChildren   bool
	idleSince     time.Time
	idleTimeout   time.Duration
	idleTimer     *time.Timer
	lifetimeTimer *time.Timer
}

type exit struct {
	status syscall.WaitStatus
	usage  syscall.Rusage
}

func newAgent() *agent {
	return &agent{
		processes:   &processTable{},
		waiting:     map[int]chan<- exit{},
		connections: map[*agentproto.Conn]bool{},
	}
}

// Run serves the sandbox until it ends. It returns only if it could not begin.
func Run() error {
	a := newAgent()
	a.shutDown = func() {
		a.cgroups.killWorkloads()
		os.Exit(0)
	}
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)
	control := agentproto.NewConn(agentproto.ControlFD)
	hardenErr := a.harden() // done while the host prepares its message, and reported in the reply to that
	var err error
	a.files, err = control.Receive(&a.setup)
	if err != nil {
		return err
	}
	switch {
	case a.setup.Version != agentproto.Version:
		err = failure{kind: agentproto.FailedVersion}
	case hardenErr != nil:
		err = hardenErr
	default:
		err = a.applySetup()
	}
	if err != nil {
		return errors.Join(err, control.Send(replyTo(err)))
	}
	ready := agentproto.Reply{Version: agentproto.Version, Features: agentproto.Features()}
	_ = control.Send(ready) // a host that died since it committed us changes nothing

	a.setDeadlines(a.setup.IdleTimeout, a.setup.Lifetime)
	go a.reap(children)
	go a.watchOwner(control)
	if a.setup.Spare {
		a.isUnused.Store(true)
		a.cgroups.makeSpare()
	}
	return a.accept(a.files[agentproto.SetupListener])
}

// applySetup ends by marking the sandbox as running.
func (a *agent) applySetup() (err error) {
	if a.setup.DenySetID {
		a.workloadFilter, err = seccomp.WorkloadWithoutSetID()
		if err != nil {
			return err
		}
	}
	a.cgroups = newCgroups(a.setup.Cgroups, a.files[agentproto.SetupCgroups:], a.files[agentproto.SetupFreezer])
	a.cgroups.limits = a.setup.Limits
	if a.cgroups.unified {
		if err := a.cgroups.prepareUnified(); err != nil {
			return err
		}
	}
	if err := a.cgroups.serveMeminfo(agentproto.MeminfoFD); err != nil {
		return err
	}
	if a.setup.GuardDisk {
		disk := agentproto.Descriptor(a.files[agentproto.SetupStatus])
		a.diskGuard, err = startDiskGuard(disk, a.cgroups, a.hasProcesses)
		if err != nil {
			return err
		}
	}
	if err := errors.Join(a.cgroups.showOnlineCPUs(), a.reviewCalls()); err != nil {
		return err
	}
	return a.setStatus(agentproto.StatusRunning)
}

// reviewCalls gives the disk's guard and the count of CPUs their say in the workloads' system calls.
func (a *agent) reviewCalls() error {
	if a.diskGuard == nil && !a.setup.CountCPUs {
		return nil
	}
	reviewer := seccomp.Reviewer{Approve: func(int64) bool { return true }}
	if a.diskGuard != nil {
		reviewer.Approve = a.diskGuard.approve
	}
	if a.setup.CountCPUs {
		reviewer.Answer = a.cgroups.affinityAnswerer()
	}
	return seccomp.Review(reviewer)
}

func (a *agent) accept(listener *os.File) error {
	raw, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(listening uintptr) bool {
		for {
			fd, _, err := syscall.Accept4(int(listening), syscall.SOCK_CLOEXEC)
			switch {
			case errors.Is(err, syscall.EAGAIN):
				return false
			case err != nil:
				time.Sleep(10 * time.Millisecond) // out of descriptors or memory, for now
			default:
				conn := agentproto.NewConn(fd)
				a.beginCall(conn)
				go a.serve(conn)
			}
		}
	})
}

func (a *agent) serve(conn *agentproto.Conn) {
	defer conn.Close()
	defer a.endCall(conn)
	var request agentproto.Request
	files, err := conn.Receive(&request)
	switch {
	case request.Version != agentproto.Version:
		err = failure{kind: agentproto.FailedVersion}
	case err != nil:
	case request.Op == agentproto.OpExec:
		err = a.exec(conn, &request, files)
	case request.Op == agentproto.OpDetach:
		err = a.detach(conn, &request, files)
	case request.Op == agentproto.OpList:
		err = conn.Send(replyWith(a.processes.list()...))
	case slices.Contains(processOps, request.Op):
		err = a.serveProcess(conn, &request)
	case request.Op == agentproto.OpSocket:
		a.serveSockets(conn, request)
	case request.Op == agentproto.OpHold:
		err = hold(conn)
	case request.Op == agentproto.OpWatcher:
		err = lendWatcher(conn)
	case request.Op == agentproto.OpStopIfIdle:
		a.stopIfIdle(conn, request.IdleFor)
		err = conn.Send(replyTo(nil))
	case request.Op == agentproto.OpUpdate && request.Update != nil:
		err = conn.Send(replyTo(a.update(request.Update)))
	default:
		err = fmt.Errorf("unknown request %q", request.Op)
	}
	agentproto.CloseAll(files)
	if err != nil {
		_ = conn.Send(replyTo(err))
	}
}

func hold(conn *agentproto.Conn) error {
	root, err := os.OpenFile("/", unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer root.Close()
	if conn.Send(replyTo(nil), root) == nil {
		_, _ = conn.Read(make([]byte, 1))
	}
	return nil
}

func (a *agent) hasProcesses() bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.hasChildren
}

// reap collects every process that ends, orphans included.
func (a *agent) reap(children <-chan os.Signal) {
	for range children {
		for a.reapOne() {
		}
		a.cgroups.removeEmptied()
	}
}

func (a *agent) reapOne() bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	var ended exit
	pid, err := syscall.Wait4(-1, &ended.status, syscall.WNOHANG|syscall.WALL, &ended.usage)
	if errors.Is(err, syscall.ECHILD) && a.hasChildren {
		a.hasChildren = false
		a.restartIdleClock()
	}
	if waiter, ok := a.waiting[pid]; ok {
		delete(a.waiting, pid)
		waiter <- ended
	}
	return pid > 0
}

// failure is an error that the host tells apart.
type failure struct {
	kind  agentproto.Failure
	errno syscall.Errno
}

func (f failure) Error() string { return string(f.kind) + ": " + f.errno.Error() }

func replyTo(err error) agentproto.Reply {
	reply := agentproto.Reply{Version: agentproto.Version}
	if known, ok := errors.AsType[failure](err); ok {
		reply.Failure = known.kind
		reply.Errno = known.errno
	} else if err != nil {
		reply.Failure = agentproto.FailedInternal
		reply.Message = err.Error()
	}
	return reply
}
