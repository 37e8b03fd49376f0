//go:build v8

package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

const (
	watchPeriod = 10 * time.Millisecond
	// Some of V8's built-ins ignore a termination. A worker that is in one for this long is of no more use.
	stuckAfter = time.Second
)

// watchdog enforces limits on code that is running. It sleeps while none is.
type watchdog struct {
	worker *worker
	active atomic.Bool
	wake   chan struct{}

	mu       sync.Mutex
	isolates map[*isolate]struct{}
}

func startWatchdog(w *worker) *watchdog {
	d := &watchdog{worker: w, wake: make(chan struct{}, 1), isolates: map[*isolate]struct{}{}}
	go func() {
		for range d.wake {
			for busy := true; busy; {
				time.Sleep(watchPeriod)
				busy = d.active.Swap(false)
				busy = d.checkAll() || busy
			}
		}
	}()
	return d
}

func (d *watchdog) watch(iso *isolate) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.isolates[iso] = struct{}{}
}

func (d *watchdog) forget(iso *isolate) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.isolates, iso)
}

// noteEventStart is called at the start of each event.
func (d *watchdog) noteEventStart() {
	if d.active.Load() { // cheaper than the swap, and nearly always so under load
		return
	}
	if d.active.CompareAndSwap(false, true) {
		select {
		case d.wake <- struct{}{}:
		default:
		}
	}
}

// checkAll reports whether any isolate is running code.
func (d *watchdog) checkAll() (busy bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	at := now()
	for iso := range d.isolates {
		if noticed := d.check(iso, at); noticed != 0 {
			busy = true
			iso.program.rebalance(iso, at, at-noticed)
		}
	}
	if busy { // so that what a long event has produced does not wait for its end
		d.worker.conn.Kick()
		d.worker.stdio.flushSoon()
	}
	return busy
}

// check returns when it first saw the isolate's event, or 0 between events.
func (d *watchdog) check(iso *isolate, at time.Duration) (noticed time.Duration) {
	iso.guard.Lock()
	defer iso.guard.Unlock()
	event := &iso.running
	p := iso.program
	if event.task == nil {
		return 0
	}
	if event.noticed == 0 {
		event.noticed = at
		return at
	}
	if event.verdict == nil {
		// Microtasks of many tasks can run in one event, so the time goes to the one that is found running.
		culprit := iso.taskOf(iso.realm.v8.SampleTask())
		if cpu := iso.realm.v8.EventCPU(); cpu > event.charged {
			culprit.cpu += cpu - event.charged
			event.charged = cpu
		}
		event.culprit = culprit
		event.firedAt = at
		switch {
		case p.Limits.CPUTime > 0 && culprit.cpu > p.Limits.CPUTime:
			event.verdict = p.exceeded(jsproto.CodeCPULimit)
		case culprit.overdue(at), culprit.deadline == 0 && event.task.overdue(at):
			event.verdict = p.exceeded(jsproto.CodeTimeout)
		case iso.dismissed.Load():
			event.verdict = unloaded
		}
	}
	for _, t := range iso.tasks {
		if t.overdue(at) && t != event.culprit {
			t.answer(p.exceeded(jsproto.CodeTimeout)) // its alarm will clean up
		}
	}
	if event.verdict == nil {
		return event.noticed
	}
	iso.realm.v8.Terminate() // again and again, since V8 sometimes swallows one
	if at-event.firedAt >= stuckAfter {
		if !event.culprit.ended {
			event.culprit.answer(event.verdict)
		}
		if event.culprit == iso.root {
			p.stream.Reset(event.verdict.code, event.verdict.message)
		}
		d.worker.exit(jsproto.ExitStuck)
	}
	return event.noticed
}
