// Package workerpool starts JavaScript workers in sandboxes, keeps them while they are in use, and passes
// requests to them. It knows no HTTP library, so every kind of transport can share it:
//
//	pool := workerpool.New(options, workerpool.InSandboxes(manager, jsproto.ProfileFunction), limits, output)
//	program := pool.NewProgram(config)
//	program.Publish()
//	if program.Enter() {
//		err = program.Invoke(&request, &response)
//		response.Close()
//		program.Leave()
//	}
//	pool.Close()
//
// A Program is code with its limits. While it is in use it has an instance: one worker with the code loaded.
package workerpool

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// MaxIsolates bounds one program's isolates.
const MaxIsolates = 256

// A worker's threads: Go's and V8's own, and a few for each isolate.
const (
	basePids       = 128
	pidsPerIsolate = 4
)

// ErrClosed says that the pool starts no more workers.
var ErrClosed = errors.New("the gateway is shutting down")

// Options size a pool.
type Options struct {
	Min, Max           int // isolates of a program that sets none of its own
	GlobalMax          int // over all programs; 0 means no limit
	MinFreeMiB         int // with less memory free, idle workers are stopped and no program gets more isolates
	RequestsPerIsolate int
	MaxSockets         int // of one program
	// Up to MaxWaiters requests wait, each for up to WaitTimeout, for room in a program that is full.
	MaxWaiters  int
	WaitTimeout time.Duration
	IdleTimeout time.Duration
	KeepSpare   bool // a started worker, for the next deploy or cold start

	// WorkerMemory and WorkerCPUs are the ceiling of each worker's cgroup, whatever its program asks for.
	WorkerMemory units.Size
	WorkerCPUs   float64

	// Measure, if set, takes the place of asking the kernel.
	Measure func() Supplies
}

// shapeFor sizes a cgroup for a number of isolates. Under the ceiling, they may have to be fewer.
func (o *Options) shapeFor(limits jsproto.Limits, wanted int) (shape Shape, isolates int) {
	ceiling := o.WorkerMemory.Bytes()
	isolates = wanted
	for isolates > 1 && limits.WorkerBytes(isolates) > ceiling {
		isolates--
	}
	shape = Shape{
		Memory:  o.WorkerMemory,
		CPUs:    o.WorkerCPUs,
		Pids:    basePids + pidsPerIsolate*isolates,
		HeapMiB: limits.HeapMiB,
	}
	if limits.HeapMiB > 0 {
		shape.Memory = units.Bytes(min(limits.WorkerBytes(isolates), ceiling))
	}
	return shape, isolates
}

// IsolatesFor returns how many of the isolates that a program wants fit its worker.
func (o *Options) IsolatesFor(limits jsproto.Limits, wanted int) int {
	_, isolates := o.shapeFor(limits, wanted)
	return isolates
}

// Pool is a set of programs, and the workers that they share out.
type Pool struct {
	options Options
	ctx     context.Context
	kill    context.CancelFunc // ends every worker
	workers *workers

	sharing                  sync.Mutex   // held from measuring the room to acting on it
	alive, starting, leaving atomic.Int64 // workers
	short                    atomic.Bool  // there was no room to spare when it was last measured
	launches                 chan struct{}

	mu        sync.Mutex
	published map[string]*Program // by name
}

// New returns a pool with no programs. Its spare worker fits a program with the usual limits. End it with Close.
func New(options Options, start StartWorker, usual jsproto.Limits, spareOutput func([]byte)) *Pool {
	if options.Measure == nil {
		options.Measure = measureSupplies
	}
	pool := &Pool{options: options, published: map[string]*Program{}}
	// More at once would only slow each, and take memory before any of them could be seen to have it.
	pool.launches = make(chan struct{}, 4*runtime.GOMAXPROCS(0))
	pool.ctx, pool.kill = context.WithCancel(context.Background())
	usualShape, _ := options.shapeFor(usual, options.Max)
	pool.workers = &workers{
		ctx:         pool.ctx,
		start:       start,
		spareOutput: spareOutput,
		usual:       usualShape,
		keepSpare:   options.KeepSpare,
		spares:      map[Shape]*worker{},
	}
	pool.workers.restock(usualShape, false) // it starts while the first program is being bundled
	go pool.scale()
	return pool
}

// Kill ends every worker at once.
func (pool *Pool) Kill() { pool.kill() }

// Close starts no more workers, and returns when all have ended. Retire the programs first.
func (pool *Pool) Close() {
	pool.workers.close()
	pool.kill()
}

// programs returns the published programs.
func (pool *Pool) programs() []*Program {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	return slices.Collect(maps.Values(pool.published))
}

// Publish has the pool count and scale the program, in place of any other of its name.
func (p *Program) Publish() {
	p.pool.mu.Lock()
	defer p.pool.mu.Unlock()
	p.pool.published[p.name()] = p
}

func (p *Program) unpublish() {
	p.pool.mu.Lock()
	defer p.pool.mu.Unlock()
	if p.pool.published[p.name()] == p {
		delete(p.pool.published, p.name())
	}
}
