//go:build v8

package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const maxAsyncOps = 16384

var errTooManyOps = op.Errorf("RangeError", "more than %d operations are in progress at once", maxAsyncOps)

// task is a script run, a request or an invocation; or an isolate's root task, which has no stream.
type task struct {
	program    *program
	own        channel
	head, body []byte
	arrived    time.Duration
	aborted    atomic.Bool // the host has closed its stream

	// Guarded by program.mu until the task has started.
	isolate *isolate
	started bool

	// Only the isolate's loop changes these, holding its guard. The watchdog adds to cpu.
	id       uint32
	cpu      time.Duration
	deadline time.Duration // 0 while its clock is stopped, or with no limit
	ended    bool
	// handedOver says that it finished, and that the root task has what it left pending.
	handedOver bool

	// The loop's own.
	paused       bool
	lasting      bool          // it is a WebSocket
	renewAt      time.Duration // when its CPU time is next renewed, if it is lasting
	remaining    time.Duration // of its wall clock, while that is stopped
	expiry, lost alarm
	timers       map[*alarm]struct{}
	channels     map[uint32]*channel
	pending      int // timers and asynchronous ops
	watchesTurns bool
	suspect      bool // it was in the isolate when another task was terminated
	released     bool
	possessions  map[*possession]struct{}
	ctx          context.Context // of its asynchronous ops
	cancel       context.CancelFunc
}

func (p *program) newTask() *task {
	t := &task{program: p, arrived: now()}
	if p.Limits.WallClock > 0 {
		t.deadline = t.arrived + p.Limits.WallClock
	}
	return t
}

func (t *task) onAbort() {
	t.aborted.Store(true)
	t.program.mu.Lock()
	iso := t.isolate
	started := t.started
	t.program.mu.Unlock()
	if started {
		iso.post(event{kind: eventCancel, task: t})
	}
}

// answer tells the host why the task will not finish. Only the first answer counts.
func (t *task) answer(why *failure) {
	if t.own.stream != nil {
		t.own.stream.Reset(why.code, why.message)
	}
}

func (t *task) finish() {
	if t.end() {
		t.own.finish()
	}
}

func (t *task) fail(why *failure) {
	iso := t.isolate
	switch {
	case t != iso.root || iso.retired:
		if t.end() {
			t.answer(why)
		}
	case iso.prepared:
		iso.stopBackground(why)
	default:
		iso.retire(why)
	}
}

// end frees all that the task owns, and reports whether it was still running.
func (t *task) end() bool {
	if t.ended {
		return false
	}
	iso := t.isolate
	p := t.program
	iso.guard.Lock()
	t.ended = true
	delete(iso.tasks, t.id)
	iso.guard.Unlock()
	delete(iso.channels, t.id)
	iso.alarms.cancel(&t.expiry)
	iso.alarms.cancel(&t.lost)
	for timer := range t.timers {
		iso.stopTimer(timer)
	}
	for id, channel := range t.channels {
		delete(iso.channels, id)
		channel.close()
	}
	for owned := range t.possessions {
		owned.disown()
		owned.release()
	}
	if t.cancel != nil {
		t.cancel()
	}
	t.channels = nil
	if t == iso.root {
		return true
	}
	if t.lasting {
		t.countAsLasting(false)
	}
	p.mu.Lock()
	iso.load--
	if iso.load == 0 {
		iso.idleSince = now()
	}
	p.mu.Unlock()
	p.worker.stdio.flush() // the host may end the worker as soon as it has its answer
	if p.Pool.SingleUse {
		iso.retire(unloaded)
	}
	return true
}

func (t *task) overdue(at time.Duration) bool { return t.deadline != 0 && at >= t.deadline }

// runClock starts a stopped wall clock for the length of an event.
func (t *task) runClock() {
	if !t.paused && t.remaining == 0 {
		return
	}
	iso := t.isolate
	iso.guard.Lock()
	defer iso.guard.Unlock()
	if t == iso.root { // it lasts as long as the isolate, so its wall clock is for each event
		if at := now(); at >= iso.renewAt {
			iso.renewBudget(at)
		}
		t.remaining = t.program.Limits.WallClock
	}
	if t.lasting {
		if at := now(); at >= t.renewAt {
			t.renewCPU(at)
		}
		t.remaining = t.program.Limits.WallClock
	}
	if t.remaining != 0 {
		t.deadline = now() + t.remaining
		t.remaining = 0
	}
}

func (t *task) stopClock() { t.paused = true }

// pauseOrArmClock stops the wall clock after an event if the task has asked for that.
// Otherwise it sets the alarm for the deadline.
func (t *task) pauseOrArmClock() {
	iso := t.isolate
	switch {
	case t.deadline == 0:
	case t.paused:
		iso.alarms.cancel(&t.expiry)
		iso.guard.Lock()
		t.remaining = max(t.deadline-now(), 1)
		t.deadline = 0
		iso.guard.Unlock()
	case !t.expiry.armed:
		t.expiry.task = t
		iso.alarms.set(&t.expiry, t.deadline)
	}
}

func (t *task) startAsync(definition *op.Definition, call *op.Call) error {
	iso := t.isolate
	waiter := call.Int(0)
	if t.ended {
		return nil
	}
	if iso.asyncOps >= maxAsyncOps {
		return errTooManyOps
	}
	call.Args = call.Args[1:]
	work, err := definition.Async(call)
	if err != nil {
		return err
	}
	if t.ctx == nil {
		t.ctx, t.cancel = context.WithCancel(context.Background())
	}
	iso.asyncOps++
	t.pending++
	go func() {
		settled := event{kind: eventSettle, task: t, waiter: waiter}
		defer func() {
			if recovered := recover(); recovered != nil {
				settled.result = errorValue(fmt.Errorf("%s failed: %v", definition.Name, recovered))
			}
			iso.post(settled)
		}()
		settled.result = toValue(work(t.ctx))
	}()
	return nil
}

// registerForTask adds an op whose first argument is the id of a task. It does nothing once that has ended.
func registerForTask(name string, f func(*task, *op.Call) error) {
	register(name, func(caller *task, c *op.Call) (any, error) {
		if t := caller.isolate.tasks[uint32(c.Int(0))]; t != nil {
			return nil, f(t, c)
		}
		return nil, nil
	})
}

// finishTask sends a task's last message, if any, and reports whether the root task has taken over its work.
func finishTask(caller *task, c *op.Call) (any, error) {
	iso := caller.isolate
	t := iso.tasks[uint32(c.Int(0))]
	if t == nil || t == iso.root {
		return false, nil
	}
	handedOver := t.handOver()
	t.end()
	if c.Has(1) {
		t.own.send(iso.join(c.Bytes(1), c.Bytes(2)), true)
	}
	t.own.finish()
	return handedOver, nil
}

// failTask reports whether the root task has taken over the task's work, which its failure says nothing against.
func failTask(caller *task, c *op.Call) (any, error) {
	t := caller.isolate.tasks[uint32(c.Int(0))]
	if t == nil {
		return false, nil
	}
	handedOver := t != t.isolate.root && t.handOver()
	t.fail(&failure{jsproto.CodeException, c.String(1)})
	return handedOver, nil
}

func init() {
	register("task.finish", finishTask)
	register("task.fail", failTask)
	registerForTask("task.watchTurns", func(t *task, _ *op.Call) error {
		t.watchesTurns = true
		return nil
	})
	registerForTask("task.pauseClock", func(t *task, c *op.Call) error {
		t.paused = c.Bool(1)
		return nil
	})
}
