package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const (
	exitTimeout       = 124
	exitNotExecutable = 126
	exitNotFound      = 127
	exitSignalBase    = 128
	exitKilled        = exitSignalBase + int(syscall.SIGKILL)

	maxExtraFiles = agentproto.MaxFiles - 3
	// killPatience bounds the wait for a killed command, which cannot die while it is paused on cgroup v1.
	killPatience = 10 * time.Second
)

// Process is a command that has been started.
type Process struct {
	call    *call // nil if the command could not be run
	streams *streams
	done    chan struct{}
	result  Result
	err     error
}

// Exec runs a command to its end. When ctx ends, so does the command, with ReasonCancelled.
func (s *Sandbox) Exec(ctx context.Context, command Command) (Result, error) {
	process, err := s.Start(ctx, command)
	if err != nil {
		return Result{}, err
	}
	return process.Wait()
}

// Start starts a command, and a stopped sandbox first. The command and all that
// it started are killed if ctx ends, or this process dies, before it exits.
func (s *Sandbox) Start(ctx context.Context, command Command) (*Process, error) {
	s, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	request, err := s.execRequest(command)
	if err != nil {
		return nil, err
	}
	s.followHost(ctx)
	if err := s.refreshGuard(ctx); err != nil {
		return nil, err
	}
	streams, err := openStreams(command)
	if err != nil {
		return nil, err
	}
	started := time.Now()
	c, err := s.call(ctx, request, slices.Concat(streams.theirs, command.ExtraFiles))
	agentproto.CloseAll(streams.theirs)
	if err == nil {
		if err = s.refusal(c, request); err != nil {
			agentproto.CloseAll(c.files)
			c.close()
		}
	}
	p := &Process{streams: streams, done: make(chan struct{})}
	if err != nil {
		streams.close()
		close(p.done)
		if p.result, err = resultOfRefusal(command, err); err != nil {
			return nil, err
		}
		return p, nil
	}
	p.call = c
	streams.start(command, c.files)
	go p.supervise(ctx, s, started)
	return p, nil
}

func (s *Sandbox) execRequest(command Command) (agentproto.Request, error) {
	var problem string
	switch {
	case len(command.Args) == 0:
		problem = "no command was given; name a program to run"
	case slices.ContainsFunc(append([]string{command.Dir}, command.Args...), func(text string) bool { return strings.ContainsRune(text, 0) }):
		problem = "an argument or the folder holds a NUL, which Linux cannot pass; send such data on stdin"
	case command.Timeout < 0:
		problem = fmt.Sprintf("timeout %v is negative; use 0 for none", command.Timeout)
	case len(command.ExtraFiles) > maxExtraFiles || slices.Contains(command.ExtraFiles, nil):
		problem = fmt.Sprintf("pass at most %d extra files, none of them nil", maxExtraFiles)
	}
	if problem != "" {
		return agentproto.Request{}, errorOf(ErrInvalid, "%s", problem)
	}
	dir := command.Dir
	if !path.IsAbs(dir) {
		dir = path.Join(Workspace, dir)
	}
	request := agentproto.Request{Op: agentproto.OpExec, Args: asBytes(command.Args), Dir: []byte(dir), Timeout: command.Timeout}
	set := s.record.Settings
	defaults := []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "HOSTNAME=" + s.Name()}
	if set.Image.Digest == rootfs.Host {
		defaults = append(defaults, "LANG=C.UTF-8")
	}
	if size := command.Terminal; size != nil {
		request.Terminal, request.Rows, request.Columns = true, size.Rows, size.Columns
		defaults = append(defaults, "TERM=xterm")
	}
	request.Env = asBytes(mergeEnv(defaults, set.Image.Env, set.Env, command.Env))
	return request, checkEnv(command.Env)
}

func asBytes(texts []string) [][]byte {
	converted := make([][]byte, len(texts))
	for i, text := range texts {
		converted[i] = []byte(text)
	}
	return converted
}

// notRun is why the kernel would not execute a program.
type notRun struct{ syscall.Errno }

func (s *Sandbox) refusal(c *call, request agentproto.Request) error {
	switch c.reply.Failure {
	case "":
		if request.Terminal != (len(c.files) == 1) || len(c.files) > 1 {
			return errors.New("the agent sent the wrong files")
		}
		return nil
	case agentproto.FailedPaused:
		return errorOf(ErrPaused, "sandbox %q is paused; run `nativesandbox resume %[1]s`", s.Name())
	case agentproto.FailedPids:
		if status := readStatus(c.status); status != agentproto.StatusRunning {
			return cutOff{status} // a sandbox that is being ended may have no room
		}
		return errorOf(ErrPidsLimit, "sandbox %q is at its pids limit of %d; wait for a process to end, "+
			"run `nativesandbox stop %[1]s`, or raise it with `nativesandbox update %[1]s --pids N`",
			s.Name(), s.record.Settings.Pids)
	case agentproto.FailedDir:
		return errorOf(ErrInvalid, "cannot work in %q: %w; make that folder first, or choose another", request.Dir, c.reply.Errno)
	case agentproto.FailedExec:
		return notRun{c.reply.Errno}
	}
	return fmt.Errorf("the agent refused the command: %.80q", c.reply.Failure)
}

// resultOfRefusal turns the refusals that count as an ending into one, and returns the others.
func resultOfRefusal(command Command, err error) (Result, error) {
	if cut, ok := errors.AsType[cutOff](err); ok && reasonFor(cut.status) != "" {
		return Result{ExitCode: exitKilled, Reason: reasonFor(cut.status), Signal: syscall.SIGKILL}, nil
	}
	cause, ok := errors.AsType[notRun](err)
	if !ok {
		return Result{}, err
	}
	result, why := Result{ExitCode: exitNotExecutable, Reason: ReasonExited}, cause.Error()
	if cause.Errno == syscall.ENOENT {
		result.ExitCode, why = exitNotFound, "command not found; install it in the sandbox, or choose an image that has it"
		if strings.ContainsAny(command.Args[0], " |;&<>") {
			why = "command not found; no shell is involved, so give each word as an argument, or run sh -c '...'"
		}
	}
	if out := command.Stderr; out != nil || command.Terminal != nil && command.Stdout != nil {
		if out == nil {
			out = command.Stdout
		}
		fmt.Fprintf(out, "nativesandbox: %.200q: %s\n", command.Args[0], why)
	}
	return result, nil
}

// reasonFor names the ending of the commands of a sandbox that was ended on purpose.
func reasonFor(status agentproto.Status) Reason {
	switch status {
	case agentproto.StatusStopped, agentproto.StatusExpired:
		return ReasonStopped
	case agentproto.StatusRebuilt:
		return ReasonRebuilt
	case agentproto.StatusRemoved:
		return ReasonRemoved
	}
	return ""
}

func (p *Process) supervise(ctx context.Context, s *Sandbox, started time.Time) {
	defer close(p.done)
	defer p.call.close()
	defer context.AfterFunc(ctx, func() { _ = p.Kill() })()
	var ending agentproto.Ending
	files, err := p.call.conn.Receive(&ending)
	agentproto.CloseAll(files)
	status := readStatus(p.call.status)
	if err != nil {
		ending = agentproto.Ending{Status: syscall.WaitStatus(syscall.SIGKILL), Duration: time.Since(started), Killed: isDeadline(err)}
		if !ending.Killed && reasonFor(status) == "" {
			p.err = s.notRunning(StateDead)
		}
	}
	p.result = resultOf(ending, status)
	p.err = errors.Join(p.err, p.streams.finish())
	if outputs := p.streams.outputFiles(); ending.Lingering && len(outputs) > 0 {
		_ = p.call.conn.Send(agentproto.Control{}, outputs...)
	}
	p.streams.close()
}

func resultOf(ending agentproto.Ending, status agentproto.Status) Result {
	result := Result{
		ExitCode: ending.Status.ExitStatus(), Reason: ReasonExited, PidsLimitHit: ending.PidsLimitHit, OOMKilled: ending.OOMKilled,
		Duration: ending.Duration, CPUTime: ending.CPUTime, PeakMemory: units.Bytes(ending.PeakMemory),
	}
	if ending.Status.Signaled() {
		result.Signal = ending.Status.Signal()
		result.ExitCode, result.Reason = exitSignalBase+int(result.Signal), ReasonSignal
	}
	switch {
	case ending.TimedOut:
		result.ExitCode, result.Reason = exitTimeout, ReasonTimeout
	case ending.Killed:
		result.Reason = ReasonCancelled
	case ending.DiskFull:
		result.Reason = ReasonDiskFull
	case ending.OOMKilled && result.ExitCode == exitKilled: // a shell passes its child's status on
		result.Reason = ReasonOOM
	case reasonFor(status) != "" && (result.ExitCode != 0 || status == agentproto.StatusStopped):
		result.Reason, result.PidsLimitHit = reasonFor(status), false
	}
	return result
}

// Wait returns once the command has ended and its output has been written.
// It does not wait for what the command left in the background.
func (p *Process) Wait() (Result, error) {
	<-p.done
	return p.result, p.err
}

// Signal signals the command's process group. Once a command that was sent
// SIGINT, SIGTERM, SIGHUP or SIGQUIT exits, all that it started is killed.
func (p *Process) Signal(signal syscall.Signal) error {
	if signal < 1 || signal > 64 {
		return errorOf(ErrInvalid, "there is no signal %d; use 1 to 64", int(signal))
	}
	p.control(agentproto.Control{Signal: signal})
	return nil
}

// Kill ends the command and all that it started, with ReasonCancelled. It does not wait.
func (p *Process) Kill() error {
	if p.call != nil {
		_ = p.call.conn.SetDeadline(time.Now().Add(killPatience))
	}
	p.control(agentproto.Control{Kill: true})
	return nil
}

// control can fail only once the command has ended, which Wait reports.
func (p *Process) control(control agentproto.Control) {
	if p.call != nil {
		_ = p.call.conn.Send(control)
	}
}

// Resize changes the size of the command's terminal.
func (p *Process) Resize(size TerminalSize) error { return p.streams.resize(size) }
