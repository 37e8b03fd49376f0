package gateway

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// lastWords is how long a worker that is no longer needed has to send the rest of its log.
const lastWords = 50 * time.Millisecond

// instance is one worker with one version of a function loaded in it.
type instance struct {
	stop  context.CancelFunc
	ready chan struct{}
	// One of these is set before ready closes.
	program *jshost.Program
	err     error

	stats   atomic.Pointer[jsproto.Stats]
	allowed int // isolates; the janitor's alone
}

// launchLocked gives a version a new instance, which starts in the background.
func (v *version) launchLocked(deploying bool) *instance {
	ctx, stop := context.WithCancel(v.gateway.ctx)
	in := &instance{stop: stop, ready: make(chan struct{}), allowed: v.config.Settings.Pool.Max}
	in.stats.Store(&jsproto.Stats{Isolates: 1})
	v.instance, v.idleSince = in, time.Time{}
	go v.run(ctx, in, deploying, time.Until(v.notBefore))
	return in
}

func (v *version) run(ctx context.Context, in *instance, deploying bool, delay time.Duration) {
	defer in.stop()
	worker, err := v.load(ctx, in, deploying, delay)
	if in.err = err; err != nil {
		v.forget(in, err)
	}
	close(in.ready)
	if err == nil {
		select {
		case <-in.program.Done():
		case <-worker.Done():
		case <-ctx.Done():
			sleep(v.gateway.ctx.Done(), lastWords)
		}
		v.forget(in, errWorkerEnded)
	}
	if worker != nil {
		worker.Close()
	}
	v.guard.CloseIdleConnections()
}

func (v *version) load(ctx context.Context, in *instance, deploying bool, delay time.Duration) (*jshost.Worker, error) {
	g := v.gateway
	if !sleep(ctx.Done(), delay) {
		return nil, errClosed
	}
	if !g.makeRoom(v) && !deploying {
		return nil, errTooManyIsolates
	}
	worker, err := g.workers.take(v.shape, v.function.log)
	if err != nil {
		return nil, err
	}
	defer g.workers.restockSoon(v.shape)
	config := v.config
	config.OnReport = func(report jsproto.Report) {
		if report.Stats != nil {
			report.Stats.Isolates = min(max(report.Stats.Isolates, 0), config.Settings.Pool.Max)
			v.function.metrics.addStats(in.stats.Swap(report.Stats), report.Stats)
		}
		if flooding := v.function.log.console(report, v.logLevel); flooding {
			sleep(worker.Done(), floodPause) // meanwhile the worker drops entries, at its own cost
		}
	}
	in.program, err = worker.Load(ctx, config)
	return worker, err
}

// sleep reports whether it slept for the whole time.
func sleep(interrupt <-chan struct{}, duration time.Duration) bool {
	if duration <= 0 {
		return true
	}
	select {
	case <-interrupt:
		return false
	case <-time.After(duration):
		return true
	}
}
