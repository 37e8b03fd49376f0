//go:build v8

package engine

import (
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/v8"
)

// A termination drops every queued microtask, of other tasks too. One of those
// that then has nothing to wait for, for this long, is taken to have been lost.
const lostAfter = time.Second

var neverPrepared = &failure{jsproto.CodeException, "a top-level await never resolved, and nothing is left to wait for"}

// running describes the event that an isolate is in.
type running struct {
	task    *task // nil between events
	charged time.Duration
	noticed time.Duration // when the watchdog first saw it

	// Set once a limit has fired.
	culprit *task
	verdict *failure
	firedAt time.Duration
}

// deliver runs one event of a task, and then sees to whatever the task has next.
func (iso *isolate) deliver(t *task, kind eventKind, a, b, c op.Value) {
	t.runClock()
	iso.enter(t, kind, a, b, c)
	if t.watchesTurns && !t.ended {
		iso.enter(t, eventTurn, op.Value{}, op.Value{}, op.Value{})
	}
	switch {
	case t.ended:
	case t == iso.root && !iso.prepared && t.pending == 0:
		t.fail(neverPrepared)
	default:
		t.pauseOrArmClock()
		t.watchIfSuspect()
	}
}

// enter is the only way into JavaScript, and keeps it under the limits.
func (iso *isolate) enter(t *task, kind eventKind, a, b, c op.Value) {
	p := iso.program
	iso.guard.Lock()
	iso.running = running{task: t}
	iso.guard.Unlock()
	p.worker.watchdog.noteEventStart()

	outcome, cpu := iso.realm.v8.Dispatch(int(kind), t.id, a, b, c)

	iso.guard.Lock()
	ran := iso.running
	iso.running = running{}
	t.cpu += cpu - ran.charged
	iso.guard.Unlock()
	p.cpu.Add(int64(cpu))

	interrupted := func() *failure { return p.exceeded(jsproto.CodeInterrupted) }
	switch {
	case iso.retired:
	case outcome == v8.HeapLimit:
		iso.abandon(t, p.exceeded(jsproto.CodeHeapLimit), interrupted())
	case iso.dismissed.Load():
		iso.retire(unloaded)
	case ran.verdict != nil && iso.realm.loadingUnits > 0: // a half-loaded unit is not yet frozen
		iso.abandon(ran.culprit, ran.verdict, interrupted())
	case ran.verdict != nil:
		iso.evict(ran.culprit, ran.verdict)
		for _, other := range iso.tasks {
			other.suspect = other != iso.root
			other.watchIfSuspect()
		}
	case outcome == v8.Threw:
		iso.evict(t, &failure{jsproto.CodeException, iso.realm.v8.Thrown().Error()})
	case p.Limits.CPUTime > 0 && t.cpu > p.Limits.CPUTime:
		iso.evict(t, p.exceeded(jsproto.CodeCPULimit))
	}
}

// abandon retires the isolate over what one task did.
func (iso *isolate) abandon(culprit *task, why, others *failure) {
	if culprit == iso.root {
		others = why
	}
	if !culprit.ended {
		iso.program.worker.stdio.flush()
		culprit.answer(why)
	}
	iso.retire(others)
}

// evict fails a task, and has the prelude forget it.
func (iso *isolate) evict(t *task, why *failure) {
	t.fail(why)
	if !iso.retired && !t.released {
		t.released = true
		iso.guard.Lock()
		t.cpu = 0
		t.deadline = now() + lostAfter // for the prelude's own clean-up
		iso.guard.Unlock()
		iso.enter(t, eventRelease, op.Value{}, op.Value{}, op.Value{})
	}
}

// mayAwaitBackground says whether background work could still wake a task that has nothing of its own to wait for.
// One with no deadline is never left to hope for that.
func (t *task) mayAwaitBackground() bool {
	root := t.isolate.root
	return !root.ended && root.pending > 0 && t.deadline != 0
}

func (t *task) watchIfSuspect() {
	alarms := &t.isolate.alarms
	alarms.cancel(&t.lost)
	if t.suspect && t.pending == 0 {
		t.lost.task = t
		alarms.set(&t.lost, now()+lostAfter)
	}
}
