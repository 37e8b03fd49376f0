package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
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
	if command.KeepStdin {
		return nil, errorOf(ErrInvalid, "KeepStdin is for StartDetached; set Stdin")
	}
	s, request, err := s.prepareCommand(ctx, command)
	if err != nil {
		return nil, err
	}
	streams, err := agentclient.OpenStreams(agentclient.Stdio{
		Stdin:    command.Stdin,
		Stdout:   command.Stdout,
		Stderr:   command.Stderr,
		Terminal: command.Terminal != nil,
	})
	if err != nil {
		return nil, err
	}
	started := time.Now()
	c, err := s.build.Call(ctx, request, slices.Concat(streams.Theirs, command.ExtraFiles))
	agentproto.CloseAll(streams.Theirs)
	if err == nil {
		err = s.refusal(ctx, c, request)
		if err != nil {
			agentproto.CloseAll(c.Files)
			c.Close()
		}
	}
	p := &Process{streams: streams, done: make(chan struct{})}
	if err != nil {
		streams.Close()
		close(p.done)
		p.result, err = resultOfRefusal(command, string(request.Args[0]), err)
		if err != nil {
			return nil, err
		}
		return p, nil
	}
	p.call = c
	streams.Start(c.Files)
	go p.supervise(ctx, s, started)
	return p, nil
}

// prepareCommand returns a handle with the latest settings, and the request that runs a command under them.
func (s *Sandbox) prepareCommand(ctx context.Context, command Command) (*Sandbox, agentproto.Request, error) {
	current, err := s.build.Current(ctx)
	if err != nil {
		return nil, agentproto.Request{}, err
	}
	s = &Sandbox{m: s.m, build: current}
	command, err = s.withImageCommand(ctx, command)
	if err != nil {
		return nil, agentproto.Request{}, err
	}
	user, home, err := s.commandUser(ctx, command.User)
	if err != nil {
		return nil, agentproto.Request{}, err
	}
	request, err := s.execRequest(command, home)
	if err != nil {
		return nil, request, err
	}
	request.User = user
	s.build.FollowHost(ctx)
	if !command.isWorker {
		s.installAuthority(ctx)
	}
	return s, request, s.build.RefreshGuard(ctx)
}

func (s *Sandbox) execRequest(command Command, home string) (agentproto.Request, error) {
	holdsNUL := func(text string) bool { return strings.ContainsRune(text, 0) }
	var problem string
	switch {
	case holdsNUL(command.Dir) || slices.ContainsFunc(command.Args, holdsNUL):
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
	request := agentproto.Request{
		Op:      agentproto.OpExec,
		Args:    asBytes(command.Args),
		Dir:     []byte(dir),
		Timeout: command.Timeout,
	}
	set := s.build.Record.Settings
	defaults := []string{
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME=" + home,
		"HOSTNAME=" + s.Name(),
		build.ThreadsVariable(set),
	}
	if set.Image.Digest == rootfs.Host {
		defaults = append(defaults, "LANG=C.UTF-8")
	}
	request.Unprivileged = command.isWorker
	request.Debuggable = !command.isWorker && set.Image.Digest != rootfs.Scratch // a worker's sandbox is empty
	if size := command.Terminal; size != nil {
		request.Terminal = true
		request.Rows, request.Columns = size.Rows, size.Columns
		defaults = append(defaults, "TERM=xterm")
	}
	env := mergeEnv(defaults, set.Image.Env, s.build.TrustEnv(), set.Env, command.Env, placeholders(set))
	request.Env = asBytes(env)
	return request, records.CheckEnv(command.Env)
}

func asBytes(texts []string) [][]byte {
	converted := make([][]byte, len(texts))
	for i, text := range texts {
		converted[i] = []byte(text)
	}
	return converted
}

// notRun is why the kernel would not execute a program.
type notRun struct {
	syscall.Errno
	explanation string // empty if the program is not there, or the number says it all
}

// explain gives the status that a shell would, and the cause with its remedy.
func (n notRun) explain(program string) (exitCode int, message string) {
	exitCode = exitNotExecutable
	why := n.Error()
	if n.Errno == syscall.ENOENT {
		exitCode = exitNotFound
		why = "command not found; install it in the sandbox, or choose an image that has it"
		if strings.ContainsAny(program, " |;&<>") {
			why = "command not found; no shell is involved, so give each word as an argument, or run sh -c '...'"
		}
	}
	return exitCode, fmt.Sprintf("%.200q: %s", program, cmp.Or(n.explanation, why))
}

func (s *Sandbox) refusal(ctx context.Context, c *agentclient.Call, request agentproto.Request) error {
	if c.Reply.Failure != "" {
		return s.commandFailure(ctx, c, request)
	}
	if request.Terminal != (len(c.Files) == 1) || len(c.Files) > 1 {
		return errors.New("the agent sent the wrong files")
	}
	return nil
}

func (s *Sandbox) pausedError() error {
	return errorOf(ErrPaused, "sandbox %q is paused; run `nativesandbox resume %[1]s`", s.Name())
}

// commandFailure explains the failure in a reply.
func (s *Sandbox) commandFailure(ctx context.Context, c *agentclient.Call, request agentproto.Request) error {
	// A sandbox that is being ended is frozen for a moment, and may have no room.
	mayBeEnding := c.Reply.Failure == agentproto.FailedPaused || c.Reply.Failure == agentproto.FailedPids
	if mayBeEnding && c.Status() != agentproto.StatusRunning {
		return agentclient.CutOffError{Status: c.Status()}
	}
	switch c.Reply.Failure {
	case agentproto.FailedTableFull:
		return errorOf(ErrPidsLimit, "sandbox %q runs %d detached processes, which is the limit; "+
			"wait for one to end, or end one with `nativesandbox kill %[1]s ID`", s.Name(), agentproto.MaxProcesses)
	case agentproto.FailedPaused:
		return s.pausedError()
	case agentproto.FailedPids:
		return errorOf(ErrPidsLimit, "sandbox %q is at its pids limit of %d; wait for a process to end, "+
			"run `nativesandbox stop %[1]s`, or raise it with `nativesandbox update %[1]s --pids N`",
			s.Name(), s.build.Record.Settings.Pids)
	case agentproto.FailedDir:
		return errorOf(ErrInvalid, "cannot work in %q: %w; make that folder first, or choose another",
			request.Dir, c.Reply.Errno)
	case agentproto.FailedExec:
		return notRun{c.Reply.Errno, s.explainNotRun(ctx, request, c.Reply.Errno)}
	}
	return fmt.Errorf("the agent refused the command: %.80q", c.Reply.Failure)
}

// resultOfRefusal turns the refusals that count as an ending into one, and returns the others.
func resultOfRefusal(command Command, program string, err error) (Result, error) {
	cut, ok := errors.AsType[agentclient.CutOffError](err)
	if ok && reasonFor(cut.Status) != "" {
		return Result{ExitCode: exitKilled, Reason: reasonFor(cut.Status), Signal: syscall.SIGKILL}, nil
	}
	cause, ok := errors.AsType[notRun](err)
	if !ok {
		return Result{}, err
	}
	exitCode, message := cause.explain(program)
	out := command.Stderr
	if out == nil && command.Terminal != nil {
		out = command.Stdout
	}
	if out != nil {
		fmt.Fprintf(out, "nativesandbox: %s\n", message)
	}
	return Result{ExitCode: exitCode, Reason: ReasonExited}, nil
}
