package envd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/envd/wire"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// processes is the Process service. Each of its processes is a detached one of the sandbox.
type processes struct{ *Handler }

type processStream = connect.ServerStream[wire.ProcessResponse]

// Start runs a command, which outlives the stream but not the stream's deadline.
func (p processes) Start(ctx context.Context, request *wire.StartRequest, stream *processStream) error {
	sb := visitOf(ctx)
	command, err := p.commandOf(ctx, request)
	if err != nil {
		return err
	}
	if err := p.budgets.streams.take(holderOf(sb.Sandbox), 1); err != nil {
		return err
	}
	defer p.budgets.streams.giveBack(holderOf(sb.Sandbox), 1)
	attached, err := inTurn(ctx, p.budgets.lookups, func() (*sandbox.Attachment, error) { // it reads /etc/passwd
		return p.service.StartAttached(ctx, sb.Who, sb.Target, command)
	})
	if err != nil {
		return err
	}
	defer attached.Close()
	return relay(ctx, attached, stream)
}

func (p processes) commandOf(ctx context.Context, request *wire.StartRequest) (sandbox.Command, error) {
	config := request.GetProcess()
	if config.GetCmd() == "" {
		return sandbox.Command{}, invalidf("process.cmd is empty; name a program to run")
	}
	as, err := p.caller(ctx)
	if err != nil {
		return sandbox.Command{}, err
	}
	env, envErr := variablesOf(as, visitOf(ctx).Env, config.GetEnvs())
	note, noteErr := noteOf(request)
	terminal, terminalErr := terminalOf(request.GetPty())
	command := sandbox.Command{
		Args:      append([]string{config.GetCmd()}, config.GetArgs()...),
		Env:       env,
		Dir:       as.resolve(config.GetCwd()),
		User:      as.name,
		Terminal:  terminal,
		KeepStdin: terminal == nil && (request.Stdin == nil || request.GetStdin()),
		Note:      note,
	}
	if deadline, ok := ctx.Deadline(); ok {
		command.Timeout = max(time.Until(deadline), time.Millisecond) // the agent keeps it, should this server die
	}
	return command, cmp.Or(envErr, noteErr, terminalErr)
}

// variablesOf returns what to lay over the sandbox's own variables, which beat the user's name.
func variablesOf(as user, ofSandbox []string, ofCall map[string]string) (env []string, err error) {
	for _, prefix := range []string{"USER=", "LOGNAME="} {
		if !slices.ContainsFunc(ofSandbox, func(variable string) bool { return strings.HasPrefix(variable, prefix) }) {
			env = append(env, prefix+as.account.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ofCall)) {
		if strings.Contains(name, "=") {
			return nil, invalidf("the name of the variable %.80q holds an equals sign", name)
		}
		env = append(env, name+"="+ofCall[name])
	}
	return env, nil
}

// terminalOf returns nil for no terminal.
func terminalOf(terminal *wire.Terminal) (*sandbox.TerminalSize, error) {
	if terminal == nil {
		return nil, nil
	}
	size := terminal.GetSize()
	if max(size.GetRows(), size.GetCols()) > math.MaxUint16 {
		return nil, invalidf("a terminal has at most %d rows and columns", math.MaxUint16)
	}
	return &sandbox.TerminalSize{Rows: uint16(size.GetRows()), Columns: uint16(size.GetCols())}, nil
}

// Connect follows a process from this moment on. Its deadline ends only the stream.
func (p processes) Connect(ctx context.Context, request *wire.ProcessRequest, stream *processStream) error {
	sb := visitOf(ctx)
	if err := p.budgets.streams.take(holderOf(sb.Sandbox), 1); err != nil {
		return err
	}
	defer p.budgets.streams.giveBack(holderOf(sb.Sandbox), 1)
	process, err := p.find(ctx, request.GetProcess(), isRecent)
	if err != nil {
		return err
	}
	attached, err := process.Attach(ctx)
	if err != nil {
		return err
	}
	defer attached.Close()
	return relay(ctx, attached, stream)
}

// relay sends a process's pid, its output and its ending.
func relay(ctx context.Context, attached *sandbox.Attachment, to *processStream) error {
	keepAlive := &wire.Event{Event: &wire.Event_Keepalive{Keepalive: &wire.Nothing{}}}
	stream := newLiveStream(ctx, to, &wire.ProcessResponse{Event: keepAlive})
	defer stream.end()
	send := func(event *wire.Event) error { return stream.send(&wire.ProcessResponse{Event: event}) }
	started := &wire.Event_Started{Pid: uint32(attached.Info.PID)}
	if err := send(&wire.Event{Event: &wire.Event_Start{Start: started}}); err != nil {
		return err
	}
	stdout := outputWriter{send: send, isTerminal: attached.Info.Terminal}
	stderr := outputWriter{send: send, isStderr: true}
	result, err := attached.Copy(ctx, stdout, stderr)
	if err != nil {
		return err
	}
	switch result.Reason {
	case sandbox.ReasonStopped, sandbox.ReasonRebuilt, sandbox.ReasonRemoved:
		return errHalted
	case sandbox.ReasonTimeout:
		if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
			return context.DeadlineExceeded // the agent's clock only just beat the stream's
		}
	}
	return send(&wire.Event{Event: &wire.Event_End{End: endOf(result)}})
}

// outputWriter sends each write as an event.
type outputWriter struct {
	send                 func(*wire.Event) error
	isTerminal, isStderr bool
}

func (w outputWriter) Write(data []byte) (int, error) {
	output := &wire.Event_Output{Output: &wire.Event_Output_Stdout{Stdout: data}}
	if w.isTerminal {
		output.Output = &wire.Event_Output_Pty{Pty: data}
	} else if w.isStderr {
		output.Output = &wire.Event_Output_Stderr{Stderr: data}
	}
	return len(data), w.send(&wire.Event{Event: &wire.Event_Data{Data: output}})
}

// endOf words an ending as package os does, and adds the limit that caused it.
func endOf(result sandbox.Result) *wire.Event_Ended {
	end := &wire.Event_Ended{ExitCode: -1, Status: "signal: " + result.Signal.String()}
	if result.Signal == 0 {
		end.ExitCode = int32(result.ExitCode)
		end.Exited = true
		end.Status = fmt.Sprintf("exit status %d", result.ExitCode)
	}
	if end.ExitCode == 0 {
		return end
	}
	end.Error = new(end.Status)
	if result.Reason != sandbox.ReasonExited && result.Reason != sandbox.ReasonSignal {
		end.Error = new(fmt.Sprintf("%s (%s)", end.Status, result.Reason))
	}
	return end
}
