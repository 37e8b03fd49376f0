package workerpool

import (
	"context"
	"io"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// Shape is what must be known of a worker before it starts.
type Shape struct {
	Memory  units.Size
	CPUs    float64
	Pids    int
	HeapMiB int
}

// StartWorker starts a worker in a sandbox of its own, which is gone by the time that the worker's Done closes.
// The output gets what the worker itself says, such as why V8 gave up. It is hostile text.
type StartWorker func(ctx context.Context, shape Shape, output io.Writer) (*jshost.Worker, error)

// InSandboxes starts workers of one profile in a manager's sandboxes.
func InSandboxes(manager *sandbox.Manager, profile jsproto.Profile) StartWorker {
	return func(ctx context.Context, shape Shape, output io.Writer) (*jshost.Worker, error) {
		return sandbox.StartWorker(ctx, manager, jshost.Sandboxed{
			Memory: shape.Memory,
			CPUs:   shape.CPUs,
			Pids:   shape.Pids,
			Warm:   jshost.Warm{Profile: profile, HeapMiB: shape.HeapMiB},
			Stdout: output,
			Stderr: output,
		})
	}
}

// ForOneRun starts workers that have room for one isolate, as each run of a workflow needs.
func (start StartWorker) ForOneRun(
	limits jsproto.Limits, output io.Writer,
) func(context.Context) (*jshost.Worker, error) {
	shape := Shape{Memory: units.Bytes(limits.WorkerBytes(1)), HeapMiB: limits.HeapMiB}
	return func(ctx context.Context) (*jshost.Worker, error) { return start(ctx, shape, output) }
}
