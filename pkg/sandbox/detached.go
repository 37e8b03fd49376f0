package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// Detached is a handle of a process that outlives its caller. It holds nothing open.
// A sandbox forgets its processes when it stops, and the methods then return ErrNoProcess.
type Detached struct {
	sandbox *Sandbox
	id      string
}

// ProcessInfo describes a detached process.
type ProcessInfo struct {
	ID           string
	PID          int      // as the sandbox sees it
	Args         []string // the first KiB of them
	Terminal     bool
	TakesInput   bool // OpenInput would succeed
	StartedAt    time.Time
	OutputBytes  int64   // all that it has written
	DroppedBytes int64   // how much of the start of that is no longer kept
	Result       *Result // nil while it runs
	Note         []byte  // that of its Command
	OpenOutput   bool    // it has ended, and an Attachment still waits for what it left behind
}

// StartError means that the program of a detached process cannot be found or run. It is an ErrInvalid.
type StartError struct {
	ExitCode int // 127 or 126, as in a shell
	message  string
}

func (e *StartError) Error() string { return e.message }
func (e *StartError) Unwrap() error { return ErrInvalid }

// StartDetached starts a process that outlives ctx and this program, and a stopped sandbox first.
// The sandbox keeps its latest output, so the command must have no streams and no extra files.
func (s *Sandbox) StartDetached(ctx context.Context, command Command) (*Detached, error) {
	c, err := s.startDetached(ctx, command, false)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return s.Detached(c.Reply.Processes[0].ID), nil
}

// startDetached returns a call whose reply describes the process. With attached, the output follows on it.
func (s *Sandbox) startDetached(ctx context.Context, command Command, attached bool) (*agentclient.Call, error) {
	if len(command.Note) > MaxNote {
		return nil, errorOf(ErrInvalid, "the note has %d bytes; keep it to %d", len(command.Note), MaxNote)
	}
	if command.Stdin != nil || command.Stdout != nil || command.Stderr != nil || len(command.ExtraFiles) > 0 {
		return nil, errorOf(ErrInvalid, "a detached process takes no streams or files; use Logs and OpenInput")
	}
	s, request, err := s.prepareCommand(ctx, command)
	if err != nil {
		return nil, err
	}
	if !s.build.AgentHas(agentproto.FeatureProcesses) && s.build.State().HasProcesses() {
		return nil, s.build.AgentTooOld("keep a detached process")
	}
	if attached || len(command.Note) > 0 {
		if err := s.needAttach("attach to a process or keep its note"); err != nil {
			return nil, err
		}
	}
	request.Op = agentproto.OpDetach
	request.Follow = attached
	request.Note = command.Note
	request.KeepInput = command.KeepStdin
	var files []*os.File
	if !request.Terminal && !request.KeepInput {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return nil, err
		}
		defer null.Close()
		files = append(files, null)
	}
	c, err := s.build.Call(ctx, request, files)
	if err != nil {
		return nil, err
	}
	agentproto.CloseAll(c.Files)
	if c.Reply.Failure == "" && len(c.Reply.Processes) == 1 {
		return c, nil
	}
	defer c.Close()
	err = s.commandFailure(ctx, c, request)
	if cause, ok := errors.AsType[notRun](err); ok {
		exitCode, message := cause.explain(string(request.Args[0]))
		return nil, &StartError{ExitCode: exitCode, message: message}
	}
	return nil, err
}

// Detached returns the handle of a process that any client started. It does not check the id.
func (s *Sandbox) Detached(id string) *Detached { return &Detached{sandbox: s, id: id} }

// Processes lists the detached processes, running or ended, oldest first. A sandbox that does not run has none.
func (s *Sandbox) Processes(ctx context.Context) ([]ProcessInfo, error) {
	c, err := s.build.CallProcessTable(ctx, agentproto.Request{Op: agentproto.OpList})
	if errors.Is(err, build.ErrNoProcessTable) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer c.Close()
	agentproto.CloseAll(c.Files)
	var infos []ProcessInfo
	for _, process := range c.Reply.Processes {
		infos = append(infos, processInfoOf(process))
	}
	return infos, nil
}

func processInfoOf(process agentproto.Process) ProcessInfo {
	info := ProcessInfo{
		ID:           process.ID,
		PID:          process.PID,
		Terminal:     process.Terminal,
		TakesInput:   process.Input,
		StartedAt:    process.Started,
		OutputBytes:  process.Written,
		DroppedBytes: process.Dropped,
		Note:         process.Note,
		OpenOutput:   process.OpenOutput,
	}
	for _, arg := range process.Args {
		info.Args = append(info.Args, string(arg))
	}
	if process.Ending != nil {
		info.Result = new(resultOf(*process.Ending, agentproto.StatusRunning))
	}
	return info
}

// ID returns the process's id, which is not its pid.
func (d *Detached) ID() string { return d.id }

// Info describes the process as it is now.
func (d *Detached) Info(ctx context.Context) (ProcessInfo, error) {
	return d.ask(ctx, agentproto.Request{Op: agentproto.OpDescribe})
}

// Signal is Process.Signal. It does nothing to a process that has ended.
func (d *Detached) Signal(ctx context.Context, signal syscall.Signal) error {
	if err := checkSignal(signal); err != nil {
		return err
	}
	_, err := d.ask(ctx, agentproto.Request{Op: agentproto.OpControl, Control: agentproto.Control{Signal: signal}})
	return err
}

// Kill ends the process, with ReasonCancelled, and all that it started. It returns once they have gone.
func (d *Detached) Kill(ctx context.Context) error {
	_, err := d.ask(ctx, agentproto.Request{Op: agentproto.OpControl, Control: agentproto.Control{Kill: true}})
	return err
}

// ask is call for a request that needs only its reply.
func (d *Detached) ask(ctx context.Context, request agentproto.Request) (ProcessInfo, error) {
	c, err := d.call(ctx, request)
	if err != nil {
		return ProcessInfo{}, err
	}
	defer c.Close()
	return processInfoOf(c.Reply.Processes[0]), nil
}

// call makes a request about the process. The reply describes it, and only that of OpOpenInput has a file.
func (d *Detached) call(ctx context.Context, request agentproto.Request) (*agentclient.Call, error) {
	name := d.sandbox.Name()
	request.Process = d.id
	c, err := d.sandbox.build.CallProcessTable(ctx, request)
	if errors.Is(err, build.ErrNoProcessTable) {
		const problem = "sandbox %q has no process %.80q; it is %s, and a sandbox forgets its processes when it stops"
		return nil, errorOf(ErrNoProcess, problem, name, d.id, d.sandbox.Info().State)
	}
	if err != nil {
		return nil, err
	}
	wantedFiles := 0
	if request.Op == agentproto.OpOpenInput {
		wantedFiles = 1
	}
	switch {
	case c.Reply.Failure == agentproto.FailedNoProcess:
		err = errorOf(ErrNoProcess, "sandbox %q has no process %.80q; `nativesandbox ps %[1]s` lists them", name, d.id)
	case c.Reply.Failure == agentproto.FailedNoInput && request.Op == agentproto.OpCloseInput:
		err = errorOf(ErrInvalid, "process %s has a terminal, whose input cannot be closed; write Ctrl-D to it", d.id)
	case c.Reply.Failure == agentproto.FailedNoInput:
		err = errorOf(ErrNoInput, "process %s takes no input: it has ended, its input was closed, "+
			"or it was started with neither standard input nor a terminal", d.id)
	case c.Reply.Failure != "":
		err = d.sandbox.commandFailure(ctx, c, request)
	case len(c.Reply.Processes) != 1 || len(c.Files) != wantedFiles:
		err = fmt.Errorf("the agent sent a wrong reply to %q", request.Op)
	default:
		return c, nil
	}
	agentproto.CloseAll(c.Files)
	c.Close()
	return nil, err
}
