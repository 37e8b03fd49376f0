package sandbox

import (
	"context"
	"errors"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// This file alone starts JavaScript workers in sandboxes: for RunJS, and for the pool of `serve` and `workflow`.

// StartWorker starts a JavaScript worker in a throwaway sandbox, which is gone by the time that the worker is done.
// The context bounds only the start. It is for nativesandbox's own worker pool, as its internal types show, and
// is no part of the stable API. Other programs use RunJS.
func StartWorker(ctx context.Context, m *Manager, options jshost.Sandboxed) (*jshost.Worker, error) {
	runtime, err := m.jsRuntime()
	if err != nil {
		return nil, err
	}
	worker, err := m.startWorker(ctx, runtime, options)
	if err != nil {
		return nil, err
	}
	return worker.Worker, nil
}

// jsRuntime returns the installed runtime as this manager's sandboxes see it.
func (m *Manager) jsRuntime() (jshost.Runtime, error) {
	return jshost.FindRuntime(m.host.Libexec, m.Root())
}

// jsWorker is a worker in a sandbox.
type jsWorker struct {
	*jshost.Worker

	// These are set by the time that Done closes.
	process    Result
	execErr    error
	cleanUpErr error
}

// startWorker starts a worker in a throwaway sandbox, which ends with it.
func (m *Manager) startWorker(
	ctx context.Context, runtime jshost.Runtime, options jshost.Sandboxed,
) (*jsWorker, error) {
	sb, err := m.Temporary(ctx, Spec{
		Image:   "scratch",
		Network: NetworkNone,
		CapDrop: []string{"ALL"},
		Memory:  options.Memory,
		CPUs:    options.CPUs,
		Pids:    options.Pids,
		// It can write to no disk. So it needs no guard, which would kill it when something else fills one.
		ReadOnly:    new(true),
		noWorkspace: true,
	})
	if err != nil {
		return nil, err
	}
	remove := func() error { return sb.Remove(context.WithoutCancel(ctx)) }
	worker, err := sb.startWorker(runtime, options, remove)
	if err != nil {
		return nil, errors.Join(err, remove())
	}
	worker.Cores = sb.build.Resources().Cgroup
	return worker, nil
}

// startWorker starts a worker in this sandbox, whose own limits hold in place of those in options.
// Once the worker's process has ended, it calls cleanUp, unless that is nil.
func (sb *Sandbox) startWorker(
	runtime jshost.Runtime, options jshost.Sandboxed, cleanUp func() error,
) (*jsWorker, error) {
	w := &jsWorker{}
	launch := func(ctx context.Context, args []string, socket *os.File) (jshost.Exit, error) {
		w.process, w.execErr = sb.Exec(ctx, Command{
			Args:       args,
			Env:        jsproto.WorkerEnv(),
			Dir:        "/",
			ExtraFiles: []*os.File{socket},
			Stdout:     options.Stdout,
			Stderr:     options.Stderr,
			isWorker:   true,
		})
		if cleanUp != nil {
			w.cleanUpErr = cleanUp()
		}
		exit := jshost.Exit{Status: w.process.ExitCode, OOM: w.process.OOMKilled, PidsLimit: w.process.PidsLimitHit}
		return exit, errors.Join(w.execErr, w.cleanUpErr)
	}
	var err error
	w.Worker, err = jshost.Start(runtime, launch, options.Warm)
	if err != nil {
		return nil, err
	}
	return w, nil
}
