package server

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const (
	pollInterval = 250 * time.Millisecond
	// An invocation that sleeps for longer gives up its worker, and is replayed when it is due.
	longSleep  = 2 * time.Second
	maxCrashes = 3
	maxBackoff = time.Minute
)

// dispatcher looks in the store for invocations that are due, and runs them.
type dispatcher struct {
	server *Server
	wakeUp chan struct{}
	// pollFailed is set while it cannot look for invocations to run.
	pollFailed atomic.Bool

	mu       sync.Mutex
	running  map[string]bool
	backoffs map[string]backoff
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
		running:  map[string]bool{},
		backoffs: map[string]backoff{},
	}
}

// pollNow has the store looked at now rather than at the next poll.
func (d *dispatcher) pollNow() {
	select {
	case d.wakeUp <- struct{}{}:
	default:
	}
}

// dispatch runs what is due until ctx ends, and returns once each run has stopped.
func (d *dispatcher) dispatch(ctx context.Context) {
	var runs sync.WaitGroup
	defer runs.Wait()
	slots := make(chan struct{}, d.server.Workers)
	for ctx.Err() == nil {
		began := time.Now()
		ids, err := d.due(ctx)
		pause := min(max(pollInterval, 10*time.Since(began)), 5*time.Second) // a slow store is asked less often
		d.pollFailed.Store(err != nil)
		if err != nil && ctx.Err() == nil {
			d.server.Log.Error("cannot look for invocations to run", "error", err)
			pause = 2 * time.Second
		}
		for _, id := range ids {
			if !d.mayRun(id) {
				continue
			}
			select {
			case slots <- struct{}{}:
			case <-ctx.Done():
				return
			}
			claim := d.claim(ctx, id)
			if claim == nil {
				<-slots
				continue
			}
			runs.Go(func() {
				err := d.run(ctx, claim)
				claim.Release()
				d.finish(ctx, id, err)
				<-slots
			})
		}
		select {
		case <-d.wakeUp:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (d *dispatcher) due(ctx context.Context) ([]string, error) {
	names, err := d.server.Workflows()
	if err != nil {
		return nil, err
	}
	return d.server.Store.Due(ctx, names, time.Now())
}

func (d *dispatcher) mayRun(id string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.running[id] && time.Now().After(d.backoffs[id].retryAt)
}

// claim returns nil if another server has the invocation, or has dealt with it since it was listed.
func (d *dispatcher) claim(ctx context.Context, id string) *workflow.Claim {
	claim, err := workflow.ClaimInvocation(ctx, d.server.Store, id, 0)
	if err != nil {
		if !errors.Is(err, journal.ErrBusy) && !errors.Is(err, journal.ErrNotFound) {
			d.finish(ctx, id, err)
		}
		return nil
	}
	due := claim.Record.DueAt
	if due.IsZero() || due.After(time.Now()) {
		claim.Release()
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running[id] = true
	return claim
}

func (d *dispatcher) run(ctx context.Context, claim *workflow.Claim) error {
	log := d.server.Log.With("invocation", claim.Record.ID, "workflow", claim.Record.Workflow)
	file := d.server.fileOf(claim.Record.Workflow)
	if file == "" {
		return errors.New("its workflow is no longer in " + d.server.Dir)
	}
	d.mu.Lock()
	crashes := d.backoffs[claim.Record.ID].crashes
	d.mu.Unlock()

	var outcome workflow.Outcome
	source, err := d.server.Runner.Bundle(file)
	if err == nil {
		outcome, err = d.server.Runner.Run(ctx, claim, source, workflow.Options{
			OnOutput:     func(line workflow.Line) { log.Info("console", "method", line.Level, "text", line.Message) },
			WaitGrace:    pollInterval,
			SuspendAfter: longSleep,
			RetryCrash:   crashes+1 < maxCrashes,
			Served:       true,
		})
	}
	if errors.Is(err, journal.ErrDamaged) {
		err = &journal.Failure{Code: workflow.CodeDamaged, Message: err.Error()}
	}
	if failure, ok := errors.AsType[*journal.Failure](err); ok {
		outcome, err = claim.Fail(ctx, failure)
	}
	if err != nil {
		return err
	}
	logOutcome(log, outcome)
	return nil
}

func logOutcome(log *slog.Logger, outcome workflow.Outcome) {
	switch {
	case outcome.Error != nil:
		log.Warn("failed", "code", outcome.Error.Code, "error", outcome.Error.Message)
	case len(outcome.UnfinishedSteps) > 0:
		log.Warn(string(outcome.Status), "unfinishedSteps", outcome.UnfinishedSteps)
	case outcome.Status == journal.StatusRunning:
		log.Info("asleep", "until", outcome.WakeAt)
	default:
		log.Info(string(outcome.Status))
	}
}

// finish notes the end of a run. An invocation that the host could not run stays due, and is put off for a while.
func (d *dispatcher) finish(ctx context.Context, id string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.running, id)
	if err == nil || ctx.Err() != nil {
		delete(d.backoffs, id)
		return
	}
	failed := d.backoffs[id]
	if errors.As(err, new(*jshost.Failure)) {
		failed.crashes++
	}
	delay := min(pollInterval<<min(failed.count, 10), maxBackoff)
	failed.count++
	failed.retryAt = time.Now().Add(delay)
	d.backoffs[id] = failed
	d.server.Log.Error("cannot run an invocation; will try again", "invocation", id, "in", delay, "error", err)
}
