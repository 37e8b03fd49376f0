package rpc

import (
	"context"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// spawn returns the process's id.
func (c call) spawn(ctx context.Context, p spawnParams) (string, error) {
	command := sandbox.Command{
		Args:      p.Args,
		Env:       p.Env,
		Dir:       p.Cwd,
		User:      p.User,
		KeepStdin: p.Stdin,
		Timeout:   orZero(p.TimeoutMs).Duration(),
	}
	var err error
	command.Terminal, err = p.Terminal.checked()
	if err != nil {
		return "", err
	}
	found, err := c.find(ctx, p.target)
	if err != nil {
		return "", err
	}
	process, err := c.service.StartDetached(ctx, c.who, found, command)
	if err != nil {
		return "", err
	}
	return process.ID(), nil
}

// checked returns nil for no terminal.
func (s *terminalSize) checked() (*sandbox.TerminalSize, error) {
	const most = 1<<16 - 1
	if s == nil {
		return nil, nil
	}
	if min(s.Rows, s.Columns) < 1 || max(s.Rows, s.Columns) > most {
		return nil, refusef("a terminal's rows and columns must each be from 1 to %d", most)
	}
	return &sandbox.TerminalSize{Rows: uint16(s.Rows), Columns: uint16(s.Columns)}, nil
}

func (c call) processes(ctx context.Context, t target) ([]api.ProcessInfo, error) {
	found, err := c.find(ctx, t)
	if err != nil {
		return nil, err
	}
	return c.service.Processes(ctx, c.who, found)
}

func (c call) findProcess(ctx context.Context, p processParams) (*api.Detached, error) {
	found, err := c.find(ctx, p.target)
	if err != nil {
		return nil, err
	}
	return c.service.Detached(ctx, c.who, found, p.Process)
}

func (c call) processInfo(ctx context.Context, p processParams) (api.ProcessInfo, error) {
	process, err := c.findProcess(ctx, p)
	if err != nil {
		return api.ProcessInfo{}, err
	}
	return process.Info(ctx)
}

// logs takes a cancellation for the end of the reading, and says how far that got.
func (c call) logs(ctx context.Context, p logsParams) (api.LogsRead, error) {
	read := api.LogsRead{NextOffset: p.Offset}
	process, err := c.findProcess(ctx, p.processParams)
	if err == nil {
		read, err = process.Logs(ctx, sandbox.LogOptions{
			Stdout: c.stream(stdoutFrame, p.OutputBytes),
			Stderr: c.stream(stderrFrame, p.OutputBytes),
			Offset: p.Offset,
			Follow: p.Follow,
		})
	}
	if ctx.Err() != nil {
		return read, nil
	}
	return read, err
}

func (c call) wait(ctx context.Context, p processParams) (api.Ending, error) {
	process, err := c.findProcess(ctx, p)
	if err != nil {
		return api.Ending{}, err
	}
	return process.Wait(ctx)
}

func (c call) kill(ctx context.Context, p killParams) error {
	process, err := c.findProcess(ctx, p.processParams)
	if err != nil {
		return err
	}
	return process.KillOrSignal(ctx, p.Signal)
}

func (c call) writeInput(ctx context.Context, p inputParams) error {
	process, err := c.findProcess(ctx, p.processParams)
	if err != nil {
		return err
	}
	return process.WriteInput(ctx, p.Data)
}

func (c call) closeStdin(ctx context.Context, p processParams) error {
	process, err := c.findProcess(ctx, p)
	if err != nil {
		return err
	}
	return process.CloseStdin(ctx)
}

func (c call) resize(ctx context.Context, p resizeParams) error {
	size, err := p.Size.checked()
	if err != nil {
		return err
	}
	process, err := c.findProcess(ctx, p.processParams)
	if err != nil {
		return err
	}
	return process.Resize(ctx, *size)
}
