package workerpool

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

const (
	// logGrace is how long a worker that is no longer needed has to send the rest of its log.
	logGrace = 50 * time.Millisecond
	// floodPause is how long the reports of a worker that logs too fast go unread.
	floodPause = 100 * time.Millisecond
)

// instance is one worker with a program loaded in it.
type instance struct {
	stop  context.CancelFunc
	ready chan struct{}
	ended chan struct{} // closed when its worker is gone
	// One of these is set before ready closes.
	loaded *jshost.Program
	err    error

	stats   atomic.Pointer[jsproto.Stats]
	allowed int // isolates; only allowGrowth uses it
}

// launchLocked gives a program a new instance, which starts in the background.
func (p *Program) launchLocked(evenIfFull bool) *instance {
	ctx, stop := context.WithCancel(p.pool.ctx)
	in := &instance{stop: stop, ready: make(chan struct{}), ended: make(chan struct{})}
	in.allowed = p.config.Settings.Pool.Max
	in.stats.Store(&jsproto.Stats{Isolates: 1})
	p.instance = in
	go p.run(ctx, in, evenIfFull, time.Until(p.notBefore))
	return in
}

func (p *Program) run(ctx context.Context, in *instance, evenIfFull bool, delay time.Duration) {
	defer close(in.ended)
	defer in.stop()
	worker, err := p.load(ctx, in, evenIfFull, delay)
	in.err = err
	if err != nil {
		p.forget(in, err)
	}
	close(in.ready)
	if err == nil {
		select {
		case <-in.loaded.Done():
		case <-worker.Done():
		case <-ctx.Done():
			sleep(p.pool.ctx.Done(), logGrace)
		}
		p.forget(in, errWorkerEnded)
	}
	if worker != nil {
		worker.Close()
		p.pool.alive.Add(-1)
	}
	p.guard.CloseIdleConnections()
}

func (p *Program) load(
	ctx context.Context, in *instance, evenIfFull bool, delay time.Duration,
) (*jshost.Worker, error) {
	if !sleep(ctx.Done(), delay) {
		return nil, ErrClosed
	}
	worker, err := p.takeWorker(ctx, evenIfFull)
	if err != nil {
		return nil, err
	}
	defer p.pool.starting.Add(-1)
	defer p.pool.workers.restockSoon(p.shape, p.mustGiveWay())
	if worker.Cores != nil {
		go p.governPriority(worker.Cores, worker.Done())
	}
	config := p.config
	config.OnReport = func(report jsproto.Report) {
		if report.Stats != nil {
			report.Stats.Isolates = min(max(report.Stats.Isolates, 0), config.Settings.Pool.Max)
			before := in.stats.Swap(report.Stats)
			p.observer.Stats(before, report.Stats)
		}
		if flooding := p.observer.Console(report); flooding {
			sleep(worker.Done(), floodPause) // meanwhile the worker drops entries, at its own cost
		}
	}
	in.loaded, err = worker.Load(ctx, config)
	if err == nil && p.pool.short.Load() {
		p.allowGrowth(in, 0)
	}
	return worker, err
}

// takeWorker returns a worker that counts as alive, and as starting.
func (p *Program) takeWorker(ctx context.Context, evenIfFull bool) (*jshost.Worker, error) {
	pool := p.pool
	pool.launches <- struct{}{}
	defer func() { <-pool.launches }()
	if err := pool.admit(ctx, p, evenIfFull); err != nil {
		return nil, err
	}
	worker, err := pool.workers.take(p.shape, p.observer)
	if err != nil {
		pool.starting.Add(-1)
		return nil, err
	}
	pool.alive.Add(1)
	return worker, nil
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
