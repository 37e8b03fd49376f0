package sandbox

import (
	"context"
	"io"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// MaxNote is the most bytes in a Command's Note.
const MaxNote = agentproto.MaxNote

// Attachment reads a detached process's output and loses none: the process waits
// to write while its reader is behind. Closing it leaves the process running.
type Attachment struct {
	// Process is the one that it is attached to, and Info describes that as of the attaching.
	Process *Detached
	Info    ProcessInfo

	call *agentclient.Call
}

// StartAttached is StartDetached with an Attachment that gets the output from its first byte.
func (s *Sandbox) StartAttached(ctx context.Context, command Command) (*Attachment, error) {
	c, err := s.startDetached(ctx, command, true)
	if err != nil {
		return nil, err
	}
	return s.attachmentOf(c), nil
}

// Attach gets the output from this moment on. Logs has what came before.
func (d *Detached) Attach(ctx context.Context) (*Attachment, error) {
	if err := d.sandbox.needAttach("attach to a process"); err != nil {
		return nil, err
	}
	c, err := d.call(ctx, agentproto.Request{Op: agentproto.OpAttach})
	if err != nil {
		return nil, err
	}
	return d.sandbox.attachmentOf(c), nil
}

func (s *Sandbox) attachmentOf(c *agentclient.Call) *Attachment {
	info := processInfoOf(c.Reply.Processes[0])
	return &Attachment{Process: s.Detached(info.ID), Info: info, call: c}
}

// needAttach fails for a running agent that lacks FeatureAttach.
func (s *Sandbox) needAttach(toDo string) error {
	if !s.build.AgentHas(agentproto.FeatureAttach) && s.build.State().HasProcesses() {
		return s.build.AgentTooOld(toDo)
	}
	return nil
}

// Copy writes the output until the process has ended and, unless it has a terminal or was signalled, until
// all that it left behind has closed the output too. It is called once. If ctx ends first, the process runs on.
func (a *Attachment) Copy(ctx context.Context, stdout, stderr io.Writer) (Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	read, err := a.Process.readOutputs(ctx, a.call, LogOptions{
		Stdout: stdout,
		Stderr: stderr,
		Offset: a.Info.OutputBytes,
		OnDropped: func(bytes int64) {
			const problem = "%d bytes of output were lost, because too many readers of this sandbox are behind"
			cancel(errorOf(ErrOutputLost, problem, bytes))
		},
	})
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	return a.Process.resultIn(read, err)
}

// Close lets the process write freely again.
func (a *Attachment) Close() {
	a.call.Close()
}

// SignalAlone signals the process itself and not its group. What it started runs on when it ends.
func (d *Detached) SignalAlone(ctx context.Context, signal syscall.Signal) error {
	if err := checkSignal(signal); err != nil {
		return err
	}
	if err := d.sandbox.needAttach("signal one process alone"); err != nil {
		return err
	}
	control := agentproto.Control{Signal: signal, Alone: true}
	_, err := d.ask(ctx, agentproto.Request{Op: agentproto.OpControl, Control: control})
	return err
}
