package server

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const (
	pollInterval = 250 * time.Millisecond
	maxBackoff   = time.Minute
)

// dispatcher gives the server's workers to the invocations that are due, in the order that it hears of them.
// The store is the truth, which it polls. An offer only saves the wait for the next poll.
type dispatcher struct {
	server *Server
	wakeUp chan struct{}
	// pollFailed is set while it cannot look for invocations to run.
	pollFailed atomic.Bool

	mu       sync.Mutex
	turns    map[string]*turn // queued or running
	queue    []*turn
	running  int
	backoffs map[string]backoff
}

// turn is one invocation's place in the queue, and then its run.
type turn struct {
	id    string
	nudge chan struct{}
	done  chan struct{}
	// isRunning and isOfferedAgain are guarded by dispatcher.mu.
	isRunning, isOfferedAgain bool
}

// backoff counts the times in a row that the host could not run an invocation.
type backoff struct {
	count, crashes int
	retryAt        time.Time
}

func newDispatcher(server *Server) *dispatcher {
	return &dispatcher{
		server:   server,
		wakeUp:   make(chan struct{}, 1),
		turns:    map[string]*turn{},
		backoffs: map[string]backoff{},
	}
}

func notify(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// offer says that an invocation has become due, or has a new message.
func (d *dispatcher) offer(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t := d.turns[id]; t != nil && t.isRunning {
		t.isOfferedAgain = true // its run may end before it looks
		notify(t.nudge)
	}
	d.enqueueLocked(id)
}

func (d *dispatcher) enqueueLocked(id string) {
	if d.turns[id] != nil || len(d.queue) >= journal.MaxDue || time.Now().Before(d.backoffs[id].retryAt) {
		return
	}
	t := &turn{id: id, nudge: make(chan struct{}, 1), done: make(chan struct{})}
	d.turns[id] = t
	d.queue = append(d.queue, t)
	notify(d.wakeUp)
}

func (d *dispatcher) isCrowded() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.queue) > 0 && d.running >= d.server.Workers
}

// awaitRun waits for an invocation's run to end, and for no longer than a poll.
// If this server has no run of it, it waits only with evenIfElsewhere.
func (d *dispatcher) awaitRun(ctx context.Context, id string, evenIfElsewhere bool) {
	var done chan struct{}
	d.mu.Lock()
	if t := d.turns[id]; t != nil {
		done = t.done
	}
	d.mu.Unlock()
	if done == nil && !evenIfElsewhere {
		return
	}
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(pollInterval):
	}
}

// dispatch runs what is due until ctx ends, and returns once each run has stopped.
func (d *dispatcher) dispatch(ctx context.Context) {
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() { d.poll(ctx) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-d.wakeUp:
		}
		for ctx.Err() == nil {
			t, crashes := d.next()
			if t == nil {
				break
			}
			work.Go(func() { d.finish(ctx, t, d.server.runIfDue(ctx, t, crashes)) })
		}
	}
}

// next takes the turn that is to run now, if there is one and a worker for it.
func (d *dispatcher) next() (t *turn, crashes int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.queue) == 0 || d.running >= d.server.Workers {
		return nil, 0
	}
	t = d.queue[0]
	d.queue = d.queue[1:]
	t.isRunning = true
	d.running++
	return t, d.backoffs[t.id].crashes
}

func (d *dispatcher) poll(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		var ids []string
		names, err := d.server.served.current(ctx)
		if err == nil {
			ids, err = d.server.Store.Due(ctx, names, time.Now())
		}
		pause := min(max(pollInterval, 10*time.Since(began)), 5*time.Second) // a slow store is asked less often
		d.pollFailed.Store(err != nil)
		if err != nil && ctx.Err() == nil {
			d.server.Log.Error("cannot look for invocations to run", "error", err)
			pause = 2 * time.Second
		}
		d.mu.Lock()
		for _, id := range ids {
			d.enqueueLocked(id)
		}
		d.mu.Unlock()
		sleep(ctx, pause)
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}

// finish notes the end of a turn. An invocation that the host could not run stays due, and is put off for a while.
func (d *dispatcher) finish(ctx context.Context, t *turn, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running--
	delete(d.turns, t.id)
	close(t.done)
	notify(d.wakeUp)
	if err == nil || ctx.Err() != nil {
		delete(d.backoffs, t.id)
		if t.isOfferedAgain {
			d.enqueueLocked(t.id)
		}
		return
	}
	failed := d.backoffs[t.id]
	if errors.As(err, new(*jshost.Failure)) {
		failed.crashes++
	}
	delay := min(pollInterval<<min(failed.count, 10), maxBackoff)
	failed.count++
	failed.retryAt = time.Now().Add(delay)
	d.backoffs[t.id] = failed
	d.server.Log.Error("cannot run an invocation; will try again", "invocation", t.id, "in", delay, "error", err)
}
