//go:build v8

package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const (
	rootTask = 1
	// Ids stay small enough for V8 to hold without allocating.
	maxID = 1<<30 - 1
)

// eventKind is the same as in the prelude's core/events.ts.
type eventKind int

const (
	eventPrepare eventKind = iota + 1
	eventStart
	eventSettle
	eventCancel
	eventTurn
	eventRelease
)

// event is something that another goroutine has for a task.
type event struct {
	kind   eventKind
	task   *task
	waiter int
	result op.Value
}

// isolate is a realm in a program's pool, with the loop that runs it.
type isolate struct {
	program *program
	wake    chan struct{}
	created time.Duration
	// unsent counts the bytes that its streams hold for a host that is behind.
	unsent atomic.Int64

	// Guarded by program.mu.
	starts    queue[*task]
	events    queue[event]
	load      int // tasks, queued or running
	lasting   int // those of them that are WebSockets
	prepared  bool
	behind    bool // tasks have waited for it too long
	idleSince time.Duration
	heapBytes int64
	dismissed atomic.Bool

	// Only the loop changes these, and it holds guard then, for the watchdog's sake.
	guard   sync.Mutex
	tasks   map[uint32]*task
	running running

	// The loop's own.
	realm      *realm
	root       *task
	lastID     uint32
	channels   map[uint32]*channel
	alarms     alarms
	immediates alarms // of setImmediate, which all are due at once
	inherited  []*possession
	renewAt    time.Duration // when the root task's CPU time is next renewed
	asyncOps   int
	joined     []byte
	measuredAt time.Duration
	retired    bool
}

func newIsolate(p *program) *isolate {
	return &isolate{
		program: p, wake: make(chan struct{}, 1), created: now(), lastID: rootTask,
		tasks: map[uint32]*task{}, channels: map[uint32]*channel{}, alarms: alarms{timers: map[int]*alarm{}},
	}
}

func (iso *isolate) notify() {
	select {
	case iso.wake <- struct{}{}:
	default:
	}
}

func (iso *isolate) post(e event) {
	iso.program.mu.Lock()
	iso.events.push(e)
	iso.program.mu.Unlock()
	iso.notify()
}

// dismiss has the isolate end, whatever it is doing.
func (iso *isolate) dismiss() {
	iso.dismissed.Store(true)
	iso.notify()
}

func (iso *isolate) run() {
	p := iso.program
	var err error
	iso.realm, err = p.worker.takeRealm(p.Profile, p.Limits.HeapMiB)
	if err != nil {
		p.remove(iso, &failure{jsproto.CodeCrashed, err.Error()})
		return
	}
	iso.realm.isolate = iso
	iso.realm.state.Program = &p.Program
	iso.realm.state.Started = time.Now()
	p.worker.watchdog.watch(iso)
	defer iso.close()

	iso.root = iso.newRoot()
	iso.admit(iso.root, rootTask)
	iso.deliver(iso.root, eventPrepare, op.Value{}, op.Value{}, op.Value{})

	sleep := time.NewTimer(time.Hour)
	for !iso.retired {
		// These are the phases of Node's loop: poll, check and timers.
		iso.runQueued()
		iso.runDue(&iso.immediates)
		iso.runDue(&iso.alarms)
		iso.measureHeap()
		p.worker.stdio.flush()
		p.worker.conn.Flush()
		if iso.dismissed.Load() || iso.isSpent() {
			iso.retire(unloaded)
		}
		if iso.retired {
			return
		}
		if iso.immediates.Len() > 0 {
			continue
		}
		if next, ok := iso.alarms.next(); !ok {
			<-iso.wake
		} else if wait := next - now(); wait > 0 {
			sleep.Reset(wait)
			select {
			case <-iso.wake:
				sleep.Stop()
			case <-sleep.C:
			}
		}
	}
}

var unloaded = &failure{jsproto.CodeInterrupted, "the program was unloaded"}

// runQueued runs what is queued now, and leaves later arrivals until the timers have had their turn.
func (iso *isolate) runQueued() {
	p := iso.program
	p.mu.Lock()
	defer p.mu.Unlock()
	for n := iso.events.len(); n > 0 && !iso.retired; n-- {
		e := iso.events.pop()
		p.mu.Unlock()
		iso.handle(e)
		p.mu.Lock()
	}
	// The watchdog may take starts away meanwhile.
	for n := iso.starts.len(); n > 0 && iso.starts.len() > 0 && iso.prepared && !iso.retired; n-- {
		t := iso.starts.pop()
		t.started = true
		p.mu.Unlock()
		iso.start(t)
		p.mu.Lock()
	}
	iso.behind = false
}

func (iso *isolate) start(t *task) {
	iso.admit(t, iso.newID())
	iso.channels[t.id] = &t.own
	switch {
	case t.aborted.Load():
		t.finish()
	case t.overdue(now()):
		t.fail(iso.program.exceeded(jsproto.CodeTimeout))
	default:
		head := op.Value{Kind: op.KindString, Data: t.head}
		body := op.Value{}
		if len(t.body) > 0 {
			body = op.Value{Kind: op.KindBytes, Data: t.body}
		}
		t.head = nil
		t.body = nil
		iso.deliver(t, eventStart, head, body, op.Value{})
	}
}

func (iso *isolate) handle(e event) {
	if e.kind == eventSettle {
		if e.task.handedOver {
			e.task = iso.root
		}
		iso.asyncOps--
		e.task.pending--
	}
	if !e.task.ended {
		iso.deliver(e.task, e.kind, numberValue(e.waiter), boolValue(e.result.Kind != op.KindError), e.result)
	}
}

func (iso *isolate) admit(t *task, id uint32) {
	t.id = id
	t.own.task = t
	iso.guard.Lock()
	iso.tasks[id] = t
	if t != iso.root {
		iso.renewBudget(t.arrived)
	}
	iso.guard.Unlock()
}

// newID names a task or a stream.
func (iso *isolate) newID() uint32 {
	for {
		iso.lastID = iso.lastID%maxID + 1
		if iso.tasks[iso.lastID] == nil && iso.channels[iso.lastID] == nil {
			return iso.lastID
		}
	}
}

// taskOf is the prelude's currentTask. Code of a task that has ended is background work,
// except in the rest of the event in which that task failed.
func (iso *isolate) taskOf(id uint32) *task {
	if t := iso.tasks[id]; t != nil {
		return t
	}
	if t := iso.running.task; iso.root.ended || t.ended && !t.handedOver {
		return t
	}
	return iso.root
}

func (iso *isolate) markPrepared() {
	p := iso.program
	iso.root.stopClock()
	heapBytes := iso.realm.v8.HeapBytes()
	p.mu.Lock()
	defer p.mu.Unlock()
	iso.prepared = true
	iso.idleSince = now()
	iso.heapBytes = heapBytes
	p.broken = false
	p.stats.ColdStarts++
	p.stats.ColdStartTime += now() - iso.created
	p.reportLoaded(nil)
	iso.notify()
}

func (iso *isolate) measureHeap() {
	if iso.retired || now()-iso.measuredAt < maintenancePeriod/4 {
		return
	}
	iso.measuredAt = now()
	heapBytes := iso.realm.v8.HeapBytes()
	iso.program.mu.Lock()
	iso.heapBytes = heapBytes
	iso.program.mu.Unlock()
}

// retire ends every task, and runs no more JavaScript.
func (iso *isolate) retire(why *failure) {
	if iso.retired {
		return
	}
	iso.retired = true
	iso.program.remove(iso, why)
	for _, t := range iso.tasks {
		t.fail(why)
	}
}

func (iso *isolate) close() {
	w := iso.program.worker
	w.watchdog.forget(iso)
	w.conn.Kick()
	iso.realm.state.Close()
	iso.realm.v8.Close()
}

func init() {
	register("isolate.prepared", func(t *task, _ *op.Call) (any, error) {
		t.isolate.markPrepared()
		return nil, nil
	})
}
