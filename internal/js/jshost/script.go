package jshost

import (
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// RunScript runs a module to its end, with its console on the worker's stdout and
// stderr, and returns its exit status: 1 after an uncaught exception.
func (w *Worker) RunScript(ctx context.Context, config Config) (int, error) {
	config.Settings.Profile = jsproto.ProfileFunction
	config.Settings.Runner = "runners/script"
	config.Settings.Stdio = true
	config.Settings.Pool = jsproto.Pool{SingleUse: true}
	program, err := w.Load(ctx, config)
	if err != nil {
		return 0, err
	}
	task, err := program.Start(nil, nil, true, nil)
	if err != nil {
		return 0, err
	}
	defer task.Close()
	defer context.AfterFunc(ctx, task.Close)()
	task.LimitMessages(16)
	reply, err := task.Receive()
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	status, err := strconv.ParseUint(string(reply), 10, 8)
	if err != nil {
		return 0, &Failure{jsproto.CodeCrashed, "the worker gave no exit status"}
	}
	return int(status), nil
}
