//go:build v8

package engine

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// alarm is a JavaScript timer, or one of the moments at which a task is given up on.
type alarm struct {
	task      *task
	waiter    int // of a timer
	at        time.Duration
	order     uint64
	index     int
	armed     bool
	immediate bool
}

// alarms is a heap of an isolate's alarms, the earliest first.
type alarms struct {
	pending []*alarm
	timers  map[int]*alarm
	sets    uint64
}

func (a *alarms) Len() int { return len(a.pending) }

func (a *alarms) Less(i, j int) bool {
	return cmp.Or(
		cmp.Compare(a.pending[i].at, a.pending[j].at),
		cmp.Compare(a.pending[i].order, a.pending[j].order),
	) < 0
}

func (a *alarms) Swap(i, j int) {
	a.pending[i], a.pending[j] = a.pending[j], a.pending[i]
	a.pending[i].index = i
	a.pending[j].index = j
}

func (a *alarms) Push(item any) {
	item.(*alarm).index = len(a.pending)
	a.pending = append(a.pending, item.(*alarm))
}

func (a *alarms) Pop() any {
	last := len(a.pending) - 1
	item := a.pending[last]
	a.pending[last] = nil
	a.pending = a.pending[:last]
	return item
}

func (a *alarms) set(item *alarm, at time.Duration) {
	a.sets++
	item.at = at
	item.order = a.sets
	item.armed = true
	heap.Push(a, item)
}

func (a *alarms) cancel(item *alarm) {
	if item.armed {
		item.armed = false
		heap.Remove(a, item.index)
	}
}

func (a *alarms) next() (time.Duration, bool) {
	if len(a.pending) == 0 {
		return 0, false
	}
	return a.pending[0].at, true
}

// runDue handles the alarms of a heap that are due now, and leaves those that they set for the next round.
func (iso *isolate) runDue(from *alarms) {
	if from.Len() == 0 {
		return
	}
	at := now()
	sets := from.sets
	for !iso.retired && from.Len() > 0 {
		due := from.pending[0]
		if due.at > at || due.order > sets {
			return
		}
		switch t := due.task; {
		case due == &t.expiry || t.overdue(at):
			iso.evict(t, iso.program.exceeded(jsproto.CodeTimeout))
		case due == &t.lost && (t.pending > 0 || t.mayAwaitBackground()):
			t.watchIfSuspect()
		case due == &t.lost:
			iso.evict(t, iso.program.exceeded(jsproto.CodeInterrupted))
		default:
			iso.stopTimer(due)
			iso.deliver(t, eventSettle, numberValue(due.waiter), boolValue(true), op.Value{})
		}
	}
}

func (t *task) addTimer(timer *alarm) {
	if t.timers == nil {
		t.timers = map[*alarm]struct{}{}
	}
	t.timers[timer] = struct{}{}
	timer.task = t
}

func (iso *isolate) stopTimer(timer *alarm) {
	if timer.immediate {
		iso.immediates.cancel(timer)
	} else {
		iso.alarms.cancel(timer)
	}
	delete(iso.alarms.timers, timer.waiter)
	delete(timer.task.timers, timer)
	timer.task.pending--
}

func init() {
	registerForTask("timer.start", func(t *task, c *op.Call) error {
		iso := t.isolate
		delayMs := min(c.Float(2), 1<<40)
		timer := &alarm{waiter: c.Int(1), immediate: delayMs < 0}
		t.addTimer(timer)
		iso.alarms.timers[timer.waiter] = timer
		t.pending++
		if timer.immediate {
			iso.immediates.set(timer, 0)
		} else {
			iso.alarms.set(timer, now()+time.Duration(delayMs*float64(time.Millisecond)))
		}
		return nil
	})
	register("timer.stop", func(t *task, c *op.Call) (any, error) {
		if timer := t.isolate.alarms.timers[c.Int(0)]; timer != nil {
			t.isolate.stopTimer(timer)
		}
		return nil, nil
	})
}
