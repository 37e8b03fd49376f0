package api

import (
	"context"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"golang.org/x/sys/unix"
)

// ProcessInfo describes a detached process. sandbox.ProcessInfo explains its fields.
type ProcessInfo struct {
	ID           string    `json:"id"`
	PID          int       `json:"pid"`
	Args         []string  `json:"args"`
	Running      bool      `json:"running"`
	Terminal     bool      `json:"terminal"`
	TakesInput   bool      `json:"takesInput"`
	StartedAt    time.Time `json:"startedAt"`
	OutputBytes  int64     `json:"outputBytes"`
	DroppedBytes int64     `json:"droppedBytes"`
	Ending       *Ending   `json:"ending,omitempty"`

	Note       []byte `json:"-"`
	OpenOutput bool   `json:"-"`
}

// LogsRead says how far a read of a process's output got.
type LogsRead struct {
	NextOffset   int64   `json:"nextOffset"`
	DroppedBytes int64   `json:"droppedBytes"`
	Ending       *Ending `json:"ending,omitempty"`
}

// Detached is a process that outlives its caller, and that the principal may use.
type Detached struct {
	*sandbox.Detached
	sandbox *sandbox.Sandbox
}

// StartDetached starts a process that outlives ctx. A guest's has no ceiling on its
// time, as what a command leaves in the background has none.
func (s *Service) StartDetached(
	ctx context.Context, who Principal, target Target, command sandbox.Command,
) (started *Detached, err error) {
	err = s.on(ctx, who, target, func(sb *sandbox.Sandbox) error {
		process, err := sb.StartDetached(ctx, command)
		if err == nil {
			started = &Detached{Detached: process, sandbox: sb}
		}
		return err
	})
	return started, err
}

// Detached returns the handle of a process. Its methods find out whether the id is known.
func (s *Service) Detached(ctx context.Context, who Principal, target Target, id string) (found *Detached, err error) {
	err = s.on(ctx, who, target, func(sb *sandbox.Sandbox) error {
		found = &Detached{Detached: sb.Detached(id), sandbox: sb}
		return nil
	})
	return found, err
}

// Processes lists a sandbox's detached processes, oldest first.
func (s *Service) Processes(ctx context.Context, who Principal, target Target) ([]ProcessInfo, error) {
	infos := []ProcessInfo{}
	err := s.on(ctx, who, target, func(sb *sandbox.Sandbox) error {
		processes, err := sb.Processes(ctx)
		for _, process := range processes {
			infos = append(infos, processInfoOf(process))
		}
		return err
	})
	return infos, err
}

// Info describes the process as it is at this moment.
func (d *Detached) Info(ctx context.Context) (ProcessInfo, error) {
	info, err := d.Detached.Info(ctx)
	return processInfoOf(info), err
}

// Logs copies the output that is kept. The result is valid beside an error.
func (d *Detached) Logs(ctx context.Context, options sandbox.LogOptions) (LogsRead, error) {
	read, err := d.Detached.Logs(ctx, options)
	return LogsRead{NextOffset: read.NextOffset, DroppedBytes: read.DroppedBytes, Ending: endingIf(read.Result)}, err
}

// Wait returns once the process has ended.
func (d *Detached) Wait(ctx context.Context) (Ending, error) {
	result, err := d.Detached.Wait(ctx)
	return endingOf(sandbox.ScriptResult{Result: result}), err
}

// KillOrSignal sends a signal, which is written as for kill(1): TERM, SIGTERM, term or 15. With none, it kills.
func (d *Detached) KillOrSignal(ctx context.Context, signal string) error {
	if signal == "" {
		return d.Kill(ctx)
	}
	number, err := parseSignal(signal)
	if err != nil {
		return err
	}
	return d.Signal(ctx, number)
}

// Sandbox describes the build that the process is in, as it is at this moment.
func (d *Detached) Sandbox() sandbox.Info { return redact(d.sandbox.Info(), NoValues) }

func processInfoOf(info sandbox.ProcessInfo) ProcessInfo {
	return ProcessInfo{
		ID:           info.ID,
		PID:          info.PID,
		Args:         info.Args,
		Running:      info.Result == nil,
		Terminal:     info.Terminal,
		TakesInput:   info.TakesInput,
		StartedAt:    info.StartedAt,
		OutputBytes:  info.OutputBytes,
		DroppedBytes: info.DroppedBytes,
		Ending:       endingIf(info.Result),
		Note:         info.Note,
		OpenOutput:   info.OpenOutput,
	}
}

func endingIf(result *sandbox.Result) *Ending {
	if result == nil {
		return nil
	}
	return new(endingOf(sandbox.ScriptResult{Result: *result}))
}

func parseSignal(text string) (syscall.Signal, error) {
	const highest = 64
	number, err := strconv.Atoi(text)
	if err != nil {
		number = int(unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")))
	}
	if number < 1 || number > highest {
		const problem = "there is no signal %.80q; use a name such as TERM, or 1 to %d"
		return 0, Errorf(sandbox.ErrInvalid, problem, text, highest)
	}
	return syscall.Signal(number), nil
}
