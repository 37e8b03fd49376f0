package jshost

import (
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

// Task is a script run, a request or an invocation. Its messages are with the
// program's runner. Closing it before it has finished cancels it.
type Task struct {
	*wire.Stream
	program  *Program
	value    any
	deadline atomic.Int64 // in nanoseconds from clockStart; 0 for none
	calls    atomic.Int64
}

// Start begins a task: the runner's start gets head, as a string, and body, which
// together may be wire.MaxHeader long. With end, the host will send nothing more.
// Services see value as Call.Value.
func (p *Program) Start(head, body []byte, end bool, value any) (*Task, error) {
	p.calls.renew()
	task := &Task{program: p, value: value}
	task.StartClock()
	var small [1024]byte
	opening := wire.Opening{
		Service: jsproto.ServiceTask,
		Program: p.stream.ID(),
		Header:  jsproto.AppendTask(small[:0], head, body),
	}
	var err error
	task.Stream, err = p.worker.conn.Open(opening, end, task)
	if err != nil {
		return nil, p.explain(err)
	}
	return task, nil
}

var clockStart = time.Now()

// StartClock gives the task a whole wall clock, past which the host takes its worker to be stuck.
func (t *Task) StartClock() {
	config := &t.program.config
	if limit := config.Settings.Limits.WallClock; limit > 0 && !config.PausableClock {
		t.deadline.Store(int64(time.Since(clockStart) + limit + backstopGrace))
	}
}

// StopClock is for a task that lasts as long as a connection does.
func (t *Task) StopClock() { t.deadline.Store(0) }

func (t *Task) isOverdue(now time.Time) bool {
	deadline := t.deadline.Load()
	return deadline != 0 && int64(now.Sub(clockStart)) > deadline
}

// RenewCalls counts calls anew, as the start of a task does.
func (t *Task) RenewCalls() {
	t.calls.Store(0)
	t.program.calls.renew()
}

// Receive returns the runner's next message. After the last it returns io.EOF if
// the task finished, or else a *Failure.
func (t *Task) Receive() ([]byte, error) {
	message, err := t.Stream.Receive()
	if err != nil {
		return nil, t.program.explain(err)
	}
	return message, nil
}
