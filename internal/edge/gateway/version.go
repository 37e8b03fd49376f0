package gateway

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

const (
	// A function may lose this many workers in a row before each restart is delayed.
	freeRestarts = 3
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 2 * time.Second
	// Losses are in a row unless this long lies between them.
	lossMemory = 30 * time.Second
)

var (
	errClosed          = errors.New("the gateway is shutting down")
	errWorkerEnded     = errors.New("the worker ended")
	errTooManyIsolates = &jshost.Failure{Code: jsproto.CodeCapacity, Message: "every isolate is taken; raise --pool-global-max-isolates"}
)

// version is a function as one deploy left it. It has a worker while it is in use.
type version struct {
	*deployment
	config     jshost.Config
	shape      Shape
	guard      *egress.Guard
	logLevel   slog.Level
	entityTags sync.Map // of assets, by name
	gateway    *Gateway
	function   *function
	slots      chan struct{} // one for each request in the worker
	waiters    atomic.Int64  // for a slot

	mu        sync.Mutex
	instance  *instance
	active    int
	retired   bool
	idleSince time.Time
	losses    int
	lastLoss  time.Time
	notBefore time.Time
	failing   bool  // its last instance did not load
	lastError error // of a worker, or of a later deploy
}

// enter keeps the version in service until leave. It fails if a newer one has taken over.
func (v *version) enter() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.retired {
		return false
	}
	v.active++
	v.idleSince = time.Time{}
	return true
}

func (v *version) leave() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.active--; v.active == 0 && v.retired {
		v.stopLocked()
	}
}

// retire ends the version once its requests are done.
func (v *version) retire() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.retired = true; v.active == 0 {
		v.stopLocked()
	}
}

func (v *version) stopLocked() {
	if v.instance != nil {
		v.failing = false
		v.instance.stop()
		v.instance = nil
	}
}

// takeSlot waits a little for room in the pool.
func (v *version) takeSlot() bool {
	select {
	case v.slots <- struct{}{}:
		return true
	default:
	}
	pool := &v.gateway.options.Pool
	defer v.waiters.Add(-1)
	if v.waiters.Add(1) > int64(pool.MaxWaiters) {
		return false
	}
	select {
	case v.slots <- struct{}{}:
		return true
	case <-time.After(pool.WaitTimeout):
		return false
	}
}

func (v *version) freeSlot() { <-v.slots }

// running returns the version's instance, which it starts if need be.
func (v *version) running(deploying bool) (*instance, error) {
	v.mu.Lock()
	in := v.instance
	if in == nil {
		in = v.launchLocked(deploying)
	}
	v.mu.Unlock()
	<-in.ready
	return in, in.err
}

// start begins a request. One that finds the worker dead has not run, so it goes to the next.
func (v *version) start(head, body []byte, end bool) (task *jshost.Task, err error) {
	for range 3 {
		var in *instance
		if in, err = v.running(false); err != nil {
			break
		}
		if task, err = in.program.Start(head, body, end, nil); err == nil {
			break
		}
		v.forget(in, errWorkerEnded)
	}
	return task, err
}

// forget drops an instance that failed, unless it was stopped on purpose.
func (v *version) forget(in *instance, cause error) {
	v.mu.Lock()
	if v.instance != in {
		v.mu.Unlock()
		return
	}
	v.stopLocked()
	now := time.Now()
	if now.Sub(v.lastLoss) > lossMemory {
		v.losses = 0
	}
	if !errors.Is(cause, errTooManyIsolates) {
		v.losses, v.lastLoss, v.lastError = v.losses+1, now, cause
		v.failing = !errors.Is(cause, errWorkerEnded)
	}
	// Starting a sandbox is work outside the function's cgroup, so a crash loop must not be free.
	if v.losses > freeRestarts {
		v.notBefore = now.Add(min(firstBackoff<<min(v.losses-freeRestarts-1, 8), maxBackoff))
	}
	v.mu.Unlock()
	if errors.Is(cause, errWorkerEnded) && v.gateway.ctx.Err() == nil {
		v.function.metrics.workersLost.Add(1)
		v.function.log.Warn("the worker ended, and will be replaced")
	}
}

func (v *version) noteError(err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.lastError = err
}

// tend stops an idle worker, or starts one that the pool's minimum asks for.
func (v *version) tend(now time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	pool := v.config.Settings.Pool
	switch {
	case v.retired || v.active > 0:
	case v.instance == nil:
		if pool.Min > 0 && v.broken == nil {
			v.launchLocked(false)
		}
	case pool.Min > 0:
	case v.idleSince.IsZero():
		v.idleSince = now
	case now.Sub(v.idleSince) >= pool.IdleTimeout:
		v.stopLocked()
	}
}

// state is a version at one moment.
type state struct {
	instance  *instance
	stats     jsproto.Stats
	spare     bool // its worker could go at no loss but a cold start
	idleSince time.Time
	lastError error
	failing   bool
}

func (v *version) state() state {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := state{instance: v.instance, idleSince: v.idleSince, lastError: v.lastError, failing: v.failing}
	if v.instance != nil {
		s.stats, s.spare = *v.instance.stats.Load(), v.active == 0 && v.config.Settings.Pool.Min == 0
	}
	return s
}

// evict stops the version's worker unless a request has come since.
func (v *version) evict() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.active == 0 {
		v.stopLocked()
	}
	return v.active == 0
}
