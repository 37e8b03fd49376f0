package sandbox

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// Process is a command that has been started.
type Process struct {
	call    *agentclient.Call // nil if the command could not be run
	streams *agentclient.Streams
	done    chan struct{}
	result  Result
	err     error
}

func (p *Process) supervise(ctx context.Context, s *Sandbox, started time.Time) {
	defer close(p.done)
	defer p.call.Close()
	defer context.AfterFunc(ctx, func() { _ = p.Kill() })()
	var ending agentproto.Ending
	files, err := p.call.Conn.Receive(&ending)
	agentproto.CloseAll(files)
	status := p.call.Status()
	if err != nil {
		ending = agentproto.Ending{
			Status:   syscall.WaitStatus(syscall.SIGKILL),
			Duration: time.Since(started),
			Killed:   errors.Is(err, os.ErrDeadlineExceeded),
		}
		if !ending.Killed && reasonFor(status) == "" {
			p.err = s.build.NotRunning(build.Dead)
		}
	}
	p.result = resultOf(ending, status)
	p.err = errors.Join(p.err, p.streams.Finish())
	outputs := p.streams.OutputFiles()
	if ending.Lingering && len(outputs) > 0 {
		_ = p.call.Conn.Send(agentproto.Control{}, outputs...)
	}
	p.streams.Close()
}

func resultOf(ending agentproto.Ending, status agentproto.Status) Result {
	result := Result{
		ExitCode:     ending.Status.ExitStatus(),
		Reason:       ReasonExited,
		PidsLimitHit: ending.PidsLimitHit,
		OOMKilled:    ending.OOMKilled,
		Duration:     ending.Duration,
		CPUTime:      ending.CPUTime,
		PeakMemory:   units.Bytes(ending.PeakMemory),
	}
	if ending.Status.Signaled() {
		result.Signal = ending.Status.Signal()
		result.ExitCode = exitSignalBase + int(result.Signal)
		result.Reason = ReasonSignal
	}
	switch {
	case ending.TimedOut:
		result.ExitCode = exitTimeout
		result.Reason = ReasonTimeout
	case ending.Killed:
		result.Reason = ReasonCancelled
	case ending.DiskFull:
		result.Reason = ReasonDiskFull
	case ending.OOMKilled && result.ExitCode == exitKilled: // a shell passes its child's status on
		result.Reason = ReasonOOM
	case reasonFor(status) != "" && (result.ExitCode != 0 || status == agentproto.StatusStopped):
		result.Reason = reasonFor(status)
		result.PidsLimitHit = false
	}
	return result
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

// Wait returns once the command has ended and its output has been written.
// It does not wait for what the command left in the background.
func (p *Process) Wait() (Result, error) {
	<-p.done
	return p.result, p.err
}

// Signal signals the command's process group. Once a command that was sent
// SIGINT, SIGTERM, SIGHUP or SIGQUIT exits, all that it started is killed.
func (p *Process) Signal(signal syscall.Signal) error {
	if err := checkSignal(signal); err != nil {
		return err
	}
	p.control(agentproto.Control{Signal: signal})
	return nil
}

func checkSignal(signal syscall.Signal) error {
	if signal < 1 || signal > 64 {
		return errorOf(ErrInvalid, "there is no signal %d; use 1 to 64", int(signal))
	}
	return nil
}

// Kill ends the command and all that it started, with ReasonCancelled. It does not wait.
func (p *Process) Kill() error {
	if p.call != nil {
		_ = p.call.Conn.SetDeadline(time.Now().Add(killPatience))
	}
	p.control(agentproto.Control{Kill: true})
	return nil
}

// control can fail only once the command has ended, which Wait reports.
func (p *Process) control(control agentproto.Control) {
	if p.call != nil {
		_ = p.call.Conn.Send(control)
	}
}

// Resize changes the size of the command's terminal.
func (p *Process) Resize(size TerminalSize) error { return p.streams.Resize(size.Rows, size.Columns) }
