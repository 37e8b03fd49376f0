//go:build v8

package engine

import (
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// A lasting task is a request that has become a WebSocket. Its wall clock is for each event, and its CPU time is
// renewed at each message and, for the sake of its timers, as often as that of background work.

// setLasting may be called in another task's event, so it sees to the task's alarm itself.
func (t *task) setLasting(lasting bool) {
	if t.lasting == lasting {
		return
	}
	iso := t.isolate
	t.countAsLasting(lasting)
	t.paused = lasting
	t.remaining = 0
	iso.alarms.cancel(&t.expiry)
	iso.guard.Lock()
	t.renewCPU(now())
	if limit := t.program.Limits.WallClock; limit > 0 {
		t.deadline = now() + limit
	}
	inOwnEvent := iso.running.task == t
	iso.guard.Unlock()
	if !inOwnEvent {
		t.pauseOrArmClock()
	}
}

func (t *task) countAsLasting(lasting bool) {
	t.program.mu.Lock()
	defer t.program.mu.Unlock()
	t.lasting = lasting
	if lasting {
		t.isolate.lasting++
	} else {
		t.isolate.lasting--
	}
}

// renewCPU gives the task the CPU time of a new one. Hold iso.guard.
func (t *task) renewCPU(at time.Duration) {
	t.cpu = 0
	t.renewAt = at + jsproto.BackgroundPeriod
}

// requests is the isolate's load but for its lasting tasks, which are mostly idle. Hold program.mu.
func (iso *isolate) requests() int { return iso.load - iso.lasting }

func init() {
	register("task.wallClockMs", func(t *task, _ *op.Call) (any, error) {
		return float64(t.program.Limits.WallClock.Milliseconds()), nil
	})
	registerForTask("task.setLasting", func(t *task, c *op.Call) error {
		t.setLasting(c.Bool(1))
		return nil
	})
	registerForTask("task.beginMessage", func(t *task, _ *op.Call) error {
		iso := t.isolate
		iso.guard.Lock()
		defer iso.guard.Unlock()
		t.renewCPU(now())
		iso.renewBudget(now())
		return nil
	})
	registerForTask("task.timeOut", func(t *task, _ *op.Call) error {
		t.fail(t.program.exceeded(jsproto.CodeTimeout))
		return nil
	})
}
