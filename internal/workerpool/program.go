package workerpool

import (
	"errors"
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/netservice"
)

const (
	// A program may lose this many workers in a row before each restart is delayed.
	freeRestarts = 3
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 2 * time.Second
	// Losses are in a row unless this long lies between them.
	lossMemory = 30 * time.Second
)

var (
	errWorkerEnded     = errors.New("the worker ended")
	errTooManyIsolates = &jshost.Failure{
		Code:    jsproto.CodeCapacity,
		Message: "every isolate is taken; raise --pool-global-max-isolates",
	}
	errNoRoom = &jshost.Failure{
		Code:    jsproto.CodeCapacity,
		Message: "the gateway has no memory, threads or descriptors left for a worker, and no function is idle",
	}
)

// Observer is told what a program's workers do. What they say is hostile text.
type Observer interface {
	// Console gets a report's log entries, and says whether they come too fast.
	Console(report jsproto.Report) (flooding bool)
	// Stats gets two figures in a row from one worker.
	Stats(before, after *jsproto.Stats)
	// WorkerOutput gets what a worker itself writes, such as why V8 gave up.
	WorkerOutput(text []byte)
	// WorkerLost says that a worker aborted, hung or was killed.
	WorkerLost()
	// FailedAfterResponse gets the failure of the work that a request left to waitUntil.
	FailedAfterResponse(id RequestID, failure error)
}

// Config describes a program.
type Config struct {
	Name   string
	Source jshost.Source
	Limits jsproto.Limits
	Env    map[string]string
	// RunnerOptions are for the prelude's runners/http.
	RunnerOptions            map[string]any
	MinIsolates, MaxIsolates int
	// Guard makes the program's outbound connections.
	Guard *egress.Guard
	// Services are those of its bindings, beside the network's.
	Services map[string]jshost.Service
	Observer Observer
}

// Program is code that answers requests. It has a worker while it is in use.
type Program struct {
	pool       *Pool
	config     jshost.Config
	shape      Shape
	guard      *egress.Guard
	observer   Observer
	slots      chan struct{} // one for each request in the worker
	waiters    atomic.Int64  // for a slot
	sockets    chan struct{} // one for each WebSocket
	retirement chan struct{}

	givesWayUntil atomic.Pointer[time.Time]
	overran       chan struct{} // says that that has changed

	mu        sync.Mutex
	instance  *instance
	active    int
	retired   bool
	lastUsed  time.Time
	losses    int
	lastLoss  time.Time
	notBefore time.Time
	failing   bool // its last instance did not load
	lastError error
}

// NewProgram settles a program's size. It starts nothing.
func (pool *Pool) NewProgram(config Config) *Program {
	shape, isolates := pool.options.shapeFor(config.Limits, config.MaxIsolates)
	settings := jsproto.Settings{
		Name:    config.Name,
		Profile: jsproto.ProfileFunction,
		Runner:  "runners/http",
		Limits:  config.Limits,
		Env:     config.Env,
		Options: config.RunnerOptions,
		Pool: jsproto.Pool{
			Min:             min(config.MinIsolates, isolates),
			Max:             isolates,
			Cores:           int(math.Ceil(shape.CPUs)),
			TasksPerIsolate: pool.options.RequestsPerIsolate,
			IdleTimeout:     pool.options.IdleTimeout,
		},
	}
	services := netservice.All(config.Guard)
	maps.Copy(services, config.Services)
	return &Program{
		pool:       pool,
		config:     jshost.Config{Source: config.Source, Settings: settings, Services: paced(services)},
		shape:      shape,
		guard:      config.Guard,
		observer:   config.Observer,
		sockets:    make(chan struct{}, pool.options.MaxSockets),
		retirement: make(chan struct{}),
		overran:    make(chan struct{}, 1),
		lastUsed:   time.Now(),
		slots:      make(chan struct{}, isolates*pool.options.RequestsPerIsolate),
	}
}

func (p *Program) name() string { return p.config.Settings.Name }

// Shape returns the size of the program's worker.
func (p *Program) Shape() Shape { return p.shape }

// Enter keeps the program in service until Leave. It fails if the program is retired.
func (p *Program) Enter() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.retired {
		return false
	}
	p.active++
	return true
}

// enterAgain is Enter for a caller that has entered already, so it cannot fail.
func (p *Program) enterAgain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.active++
}

// Leave undoes Enter.
func (p *Program) Leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.active--
	if p.active == 0 {
		p.lastUsed = time.Now()
	}
	if p.active == 0 && p.retired {
		p.stopLocked()
	}
}

// Retire ends the program once its requests are done.
func (p *Program) Retire() {
	p.unpublish()
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.retired {
		close(p.retirement)
	}
	p.retired = true
	if p.active == 0 {
		p.stopLocked()
	}
}

func (p *Program) stopLocked() {
	if p.instance != nil {
		p.failing = false
		p.instance.stop()
		p.instance = nil
	}
}

// Load loads the program in a worker, even if the pool is at its limit of isolates. Enter first.
func (p *Program) Load() error {
	_, err := p.running(true)
	return err
}

// running returns the program's instance, which it starts if need be.
func (p *Program) running(evenIfFull bool) (*instance, error) {
	p.mu.Lock()
	in := p.instance
	if in == nil {
		in = p.launchLocked(evenIfFull)
	}
	p.mu.Unlock()
	<-in.ready
	return in, in.err
}

// forget drops an instance that failed, unless it was stopped on purpose.
func (p *Program) forget(in *instance, cause error) {
	p.mu.Lock()
	if p.instance != in {
		p.mu.Unlock()
		return
	}
	p.stopLocked()
	now := time.Now()
	if now.Sub(p.lastLoss) > lossMemory {
		p.losses = 0
	}
	if !errors.Is(cause, errTooManyIsolates) && !errors.Is(cause, errNoRoom) {
		p.losses++
		p.lastLoss = now
		p.lastError = cause
		p.failing = !errors.Is(cause, errWorkerEnded)
	}
	// Starting a sandbox is work outside the program's cgroup, so a crash loop must not be free.
	if p.losses > freeRestarts {
		doublings := min(p.losses-freeRestarts-1, 8)
		p.notBefore = now.Add(min(firstBackoff<<doublings, maxBackoff))
	}
	p.mu.Unlock()
	if errors.Is(cause, errWorkerEnded) && p.pool.ctx.Err() == nil {
		p.giveWay()
		p.observer.WorkerLost()
	}
}

// NoteError sets the LastError of the program's State.
func (p *Program) NoteError(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lastError = err
}

// State is a program at one moment.
type State struct {
	MinIsolates, MaxIsolates int
	Stats                    jsproto.Stats // of its worker, if it has one
	Loading                  bool
	Failing                  bool // it has no worker, because the last did not load
	LastError                error

	instance  *instance
	evictable bool // its worker could go at no loss but a cold start
	lastUsed  time.Time
}

// State returns the program's state.
func (p *Program) State() State {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := p.config.Settings.Pool
	s := State{
		MinIsolates: size.Min,
		MaxIsolates: size.Max,
		LastError:   p.lastError,
		instance:    p.instance,
		lastUsed:    p.lastUsed,
	}
	if p.instance == nil {
		s.Failing = p.failing
		return s
	}
	s.Stats = *p.instance.stats.Load()
	s.Loading = !isClosed(p.instance.ready)
	s.evictable = p.active == 0 && size.Min == 0
	return s
}
