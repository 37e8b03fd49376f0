package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/seccomp"
	"golang.org/x/sys/unix"
)

// spawn starts a command in its cgroup and waits until it has been executed.
func (a *agent) spawn(c *command, request *agentproto.Request, files []*os.File) error {
	plan, err := a.planFork(request)
	if err != nil {
		return err
	}
	plan.noGrowth = c.disk.noGrowth
	report, reportWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	defer reportWriter.Close()
	for _, file := range files {
		plan.fds = append(plan.fds, uintptr(agentproto.Descriptor(file)))
	}
	plan.report = uintptr(len(plan.fds))
	plan.fds = append(plan.fds, uintptr(agentproto.Descriptor(reportWriter)))
	if a.cgroups.unified {
		plan.clone.flags = unix.CLONE_INTO_CGROUP
		plan.clone.cgroup = uint64(c.group.entry[0])
		plan.fds = append(plan.fds, uintptr(a.cgroups.namespace))
	} else {
		usage, err := unix.Openat(a.cgroups.pids, "pids.current", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("open pids.current: %w", err)
		}
		defer unix.Close(usage)
		plan.pidsMax = counter(a.cgroups.pids, "pids.max", "")
		plan.shared = uintptr(len(a.cgroups.shared))
		for _, fd := range slices.Concat([]int{usage}, a.cgroups.shared, c.group.entry) {
			plan.fds = append(plan.fds, uintptr(fd))
		}
	}

	a.mutex.Lock() // or the child could be reaped before it is known
	pid, errno := fork(plan)
	if errno == 0 {
		c.pid = int(pid)
		a.hasChildren = true
		a.waiting[c.pid] = c.exited
	}
	a.mutex.Unlock()
	runtime.KeepAlive(files)
	if errno == syscall.EAGAIN {
		return failure{kind: agentproto.FailedPids}
	}
	if errno != 0 {
		return fmt.Errorf("fork: %w", errno)
	}
	reportWriter.Close()
	a.diskGuard.afterFork()

	var failed forkFailure
	failedBytes := unsafe.Slice((*byte)(unsafe.Pointer(&failed)), unsafe.Sizeof(failed))
	if _, err := io.ReadFull(report, failedBytes); err != nil {
		return nil // the pipe closed on exec
	}
	<-c.exited
	return failed.asError()
}

func (f forkFailure) asError() error {
	switch f.step {
	case stepPids:
		return failure{kind: agentproto.FailedPids}
	case stepDir:
		return failure{agentproto.FailedDir, f.errno}
	case stepExec:
		return failure{agentproto.FailedExec, f.errno}
	}
	names := map[forkStep]string{
		stepFiles:      "pass on descriptors",
		stepCgroup:     "join the cgroup",
		stepSession:    "start a session",
		stepPrivileges: "drop privileges",
	}
	return fmt.Errorf("%s: %w", names[f.step], f.errno)
}

func (a *agent) planFork(request *agentproto.Request) (*forkPlan, error) {
	if len(request.Args) == 0 {
		return nil, errors.New("no command")
	}
	args := texts(request.Args)
	env := texts(request.Env)
	plan := &forkPlan{privileges: a.privilegesFor(request), terminal: request.Terminal, filter: a.workloadFilter}
	plan.clone.exitSignal = uint64(syscall.SIGCHLD)
	var errs [5]error
	plan.args, errs[0] = syscall.SlicePtrFromStrings(args)
	plan.env, errs[1] = syscall.SlicePtrFromStrings(env)
	plan.paths, errs[2] = syscall.SlicePtrFromStrings(searchPaths(args[0], env))
	plan.dir, errs[3] = syscall.BytePtrFromString(string(request.Dir))
	if !request.Debuggable {
		plan.randomised, errs[4] = seccomp.Randomised()
	}
	return plan, errors.Join(errs[:]...)
}

// searchPaths lists where a shell would look for a program.
func searchPaths(program string, env []string) (paths []string) {
	if program == "" || strings.Contains(program, "/") {
		return []string{program}
	}
	for _, variable := range env {
		if list, ok := strings.CutPrefix(variable, "PATH="); ok {
			for dir := range strings.SplitSeq(list, ":") {
				if dir == "" {
					dir = "."
				}
				paths = append(paths, dir+"/"+program)
			}
		}
	}
	return paths
}

func texts(raw [][]byte) []string {
	converted := make([]string, len(raw))
	for i, text := range raw {
		converted[i] = string(text)
	}
	return converted
}
