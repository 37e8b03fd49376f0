//go:build v8

package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

const (
	// maxTasksPerIsolate is where a pool that cannot grow starts to refuse.
	maxTasksPerIsolate = 4096
	// maxStartWait is how long a task waits to start before another isolate is tried.
	maxStartWait = 50 * time.Millisecond
)

var poolFull = &failure{jsproto.CodeCapacity, "every isolate of the pool is full"}

func withDefaults(pool jsproto.Pool) jsproto.Pool {
	pool.Max = max(pool.Max, pool.Min, 1)
	pool.Cores = cmp.Or(pool.Cores, pool.Max)
	pool.TasksPerIsolate = cmp.Or(pool.TasksPerIsolate, 256)
	pool.IdleTimeout = cmp.Or(pool.IdleTimeout, 30*time.Second)
	if pool.SingleUse {
		pool.TasksPerIsolate = 1
	}
	return pool
}

func (p *program) submit(stream *wire.Stream, head, body []byte) {
	t := p.newTask()
	t.own.stream = stream
	t.head = head
	t.body = body
	stream.OnAbort(t.onAbort)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.assign(t)
}

// assign queues a task's start, or refuses it. Hold p.mu.
func (p *program) assign(t *task) {
	iso := p.choose()
	if iso == nil {
		t.answer(poolFull)
		return
	}
	t.isolate = iso
	iso.load++
	iso.starts.push(t)
	iso.notify()
}

// choose prefers the oldest isolate that keeps up, so that module state is reused and the others can go idle.
// It spreads tasks over no more isolates than can run at once, since each has to compile the same code for itself.
func (p *program) choose() *isolate {
	var shortestQueue, fallback *isolate
	cores := p.pool.Cores
	for _, iso := range p.isolates {
		if cores == 0 {
			break
		}
		if iso.requests() < p.pool.TasksPerIsolate && iso.lasting < maxTasksPerIsolate && !iso.behind {
			if iso.starts.len() == 0 {
				return iso
			}
			if shortestQueue == nil || iso.starts.len() < shortestQueue.starts.len() {
				shortestQueue = iso
			}
			cores--
		}
		if fallback == nil || iso.lessBusyThan(fallback) {
			fallback = iso
		}
	}
	switch {
	case shortestQueue != nil:
		return shortestQueue
	case len(p.isolates) < p.pool.Max && !p.unloaded:
		return p.grow()
	case fallback == nil || p.pool.SingleUse || fallback.requests() >= max(maxTasksPerIsolate, p.pool.TasksPerIsolate):
		return nil
	}
	return fallback
}

func (iso *isolate) lessBusyThan(other *isolate) bool {
	if iso.behind != other.behind {
		return other.behind
	}
	return iso.load < other.load
}

func (p *program) grow() *isolate {
	iso := newIsolate(p)
	p.isolates = append(p.isolates, iso)
	go iso.run()
	return iso
}

// rebalance answers the queued tasks of an isolate that are out of time,
// and moves the others if they have waited too long. The isolate's event has lasted for heldFor.
func (p *program) rebalance(iso *isolate, at, heldFor time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for iso.starts.len() > 0 && iso.starts.peek().overdue(at) {
		iso.load--
		iso.starts.pop().answer(p.exceeded(jsproto.CodeTimeout))
	}
	if iso.starts.len() == 0 || !iso.prepared || at-iso.starts.peek().arrived < maxStartWait {
		return
	}
	if len(p.isolates) >= p.pool.Cores && heldFor < maxStartWait-watchPeriod {
		return // it is busy with many short events, which another isolate would have no core for
	}
	iso.behind = true
	keepsUp := func(other *isolate) bool { return !other.behind }
	if len(p.isolates) < p.pool.Max || slices.ContainsFunc(p.isolates, keepsUp) {
		p.reassign(iso)
	}
}

func (p *program) reassign(iso *isolate) {
	for range iso.starts.len() {
		iso.load--
		p.assign(iso.starts.pop())
	}
}

// remove takes an isolate out of the pool. Tasks that it had not started go to another, unless it never got going.
func (p *program) remove(iso *isolate, why *failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isolates = slices.DeleteFunc(p.isolates, func(other *isolate) bool { return other == iso })
	if iso.prepared && !p.unloaded {
		p.reassign(iso)
		return
	}
	p.broken = true
	p.reportLoaded(why)
	for iso.starts.len() > 0 {
		iso.starts.pop().answer(why)
	}
}

func (p *program) reportLoaded(verdict *failure) {
	select {
	case p.loaded <- verdict:
	default:
	}
}

// maintain shrinks an idle pool, and fills one that is below its minimum.
func (p *program) maintain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, iso := range slices.Backward(p.isolates) {
		expired := now()-iso.idleSince >= p.pool.IdleTimeout && len(p.isolates) > p.pool.Min
		if iso.prepared && iso.load == 0 && (expired || len(p.isolates) > p.pool.Max) {
			iso.dismiss()
			p.isolates = slices.Delete(p.isolates, i, i+1)
		}
	}
	for len(p.isolates) < p.pool.Min && !p.broken {
		p.grow()
	}
}

func (p *program) currentStats() jsproto.Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stats.Isolates = len(p.isolates)
	p.stats.HeapBytes = 0
	p.stats.CPUTime = time.Duration(p.cpu.Load())
	for _, iso := range p.isolates {
		p.stats.HeapBytes += iso.heapBytes
	}
	p.stats.PeakHeapBytes = max(p.stats.PeakHeapBytes, p.stats.HeapBytes)
	return p.stats
}
