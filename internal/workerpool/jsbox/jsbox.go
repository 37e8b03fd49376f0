// Package jsbox starts a JavaScript worker in a sandbox of its own.
package jsbox

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// Options describe a worker and its sandbox.
type Options struct {
	// Spec gives the limits. The root is always empty, and the network none.
	Spec sandbox.Spec
	Warm jshost.Warm
	// Stderr gets what the worker itself says, such as why V8 gave up. It is hostile text.
	Stderr io.Writer
}

// Memory is enough for a worker whose isolates are all at their limits.
func Memory(limits jsproto.Limits, isolates int) units.Size {
	return units.Bytes(limits.WorkerBytes(isolates))
}

// Start makes a throwaway sandbox and starts a worker in it. The context bounds
// only that. The sandbox is gone by the time that the worker's Done closes.
func Start(ctx context.Context, m *sandbox.Manager, options Options) (*jshost.Worker, error) {
	runtime, err := jshost.FindRuntime("", m.Root())
	if err != nil {
		return nil, err
	}
	options.Spec.Image, options.Spec.Network = "scratch", sandbox.NetworkNone
	sb, err := m.Temporary(ctx, options.Spec)
	if err != nil {
		return nil, err
	}
	remove := func() error { return sb.Remove(context.WithoutCancel(ctx)) }
	worker, err := jshost.Start(runtime, func(ctx context.Context, args []string, socket *os.File) (jshost.Exit, error) {
		result, err := sb.Exec(ctx, sandbox.Command{Args: args, ExtraFiles: []*os.File{socket}, Stdout: options.Stderr, Stderr: options.Stderr})
		return jshost.Exit{Status: result.ExitCode, OOM: result.OOMKilled, PidsLimit: result.PidsLimitHit}, errors.Join(err, remove())
	}, options.Warm)
	if err != nil {
		return nil, errors.Join(err, remove())
	}
	return worker, nil
}
