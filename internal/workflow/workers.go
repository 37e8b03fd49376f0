package workflow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/netservice"
)

const (
	// A warm worker ends after this long with no run, or after this many runs.
	warmFor          = time.Minute
	maxRunsPerWorker = 1000
)

// tenant is all that one worker ever runs. A workflow's name stands for its grant.
type tenant struct {
	workflow, code string
	isWithheld     bool
}

// worker is a worker with a workflow's code loaded.
type worker struct {
	*jshost.Worker
	tenant  tenant
	program *jshost.Program
	runs    int
	expiry  *time.Timer
}

// execute runs the code in a warm worker or a new one, and gives the recorder all that it sends.
func (r *run) execute(ctx context.Context, code Code, settings start, replayed []placedEntry) (*end, error) {
	whose := tenant{r.claim.Record.Workflow, code.Hash, r.isWithheld}
	if warm := r.runner.warm.take(whose); warm != nil {
		ending, err := r.executeIn(ctx, warm, settings, replayed)
		if r.recorder.heard || !isStale(err) {
			return ending, err
		}
	}
	fresh, err := r.startWorker(ctx, code)
	if err != nil {
		return nil, causeIfEnded(ctx, err)
	}
	fresh.tenant = whose
	return r.executeIn(ctx, fresh, settings, replayed)
}

// isStale reports whether a warm worker may have failed because of an earlier run, or while it waited.
func isStale(err error) bool {
	failure, ok := errors.AsType[*jshost.Failure](err)
	return ok && failure.Code != jsproto.CodeCPULimit && failure.Code != jsproto.CodeTimeout
}

func causeIfEnded(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (r *run) startWorker(ctx context.Context, code Code) (*worker, error) {
	started, err := r.runner.StartWorker(ctx)
	if err != nil {
		return nil, err
	}
	services := map[string]jshost.Service{"sandbox": serveSandbox}
	if r.grant.Guard != nil {
		services["fetch"] = netservice.FetchWithin(r.grant.Guard, cmp.Or(r.grant.silence, usualSilence))
	}
	program, err := started.Load(ctx, jshost.Config{
		Source:        code.Source,
		Services:      services,
		PausableClock: true,
		Settings: jsproto.Settings{
			Name:    code.Entry,
			Profile: jsproto.ProfileWorkflow,
			Runner:  "runners/workflow",
			Limits:  r.runner.Limits,
			Pool:    jsproto.Pool{Min: 1, Max: 1},
			Env:     r.grant.Env,
			Options: map[string]any{"granted": r.grant.Guard != nil || r.isWithheld, "withheld": r.isWithheld},
		},
	})
	if err != nil {
		started.Kill()
		return nil, err
	}
	return &worker{Worker: started, program: program}, nil
}

func (r *run) executeIn(ctx context.Context, w *worker, settings start, replayed []placedEntry) (*end, error) {
	isAlive := context.AfterFunc(ctx, w.Kill)
	ending, err := r.converse(ctx, w.program, settings, replayed)
	w.runs++
	isReusable := isAlive() && err == nil && ending.Tidy && w.tenant.code != "" && w.runs < maxRunsPerWorker
	if isReusable && r.runner.KeepWarm > 0 {
		r.runner.warm.keep(w, r.runner.KeepWarm)
	} else {
		w.Close()
	}
	return ending, causeIfEnded(ctx, err)
}

func (r *run) converse(ctx context.Context, p *jshost.Program, settings start, replayed []placedEntry) (*end, error) {
	task, err := p.Start(nil, nil, false, r)
	if err != nil {
		return nil, err
	}
	defer task.Close()
	task.LimitMessages(maxMessageBytes)
	link := &link{task: task}
	over := make(chan struct{})
	defer close(over)
	go func() {
		if link.sendHistory(settings, replayed) && r.inbox != nil {
			r.relayNews(ctx, link, over)
		}
	}()
	return r.recorder.serve(ctx, link)
}

// serveSandbox passes a call to the sandbox of the run that made it.
func serveSandbox(ctx context.Context, call *jshost.Call) error {
	caller, _ := call.Value.(*run)
	if caller == nil || caller.box == nil {
		return &jshost.Failure{Code: "ENOSYS", Message: "there is no sandbox"}
	}
	err := caller.box.Serve(ctx, call)
	if err != nil && ctx.Err() == nil && !errors.As(err, new(*jshost.Failure)) {
		// It is no fault of the step's, so the journal must not hear of it. The step waits for the run's end.
		caller.abort(err)
		<-ctx.Done()
	}
	return err
}

// warmWorkers are those that wait for another run, the longest waiting first.
type warmWorkers struct {
	mu      sync.Mutex
	idle    []*worker
	closed  bool
	closing sync.WaitGroup
}

func (ws *warmWorkers) take(whose tenant) *worker {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for i, w := range slices.Backward(ws.idle) {
		if w.tenant == whose {
			ws.idle = slices.Delete(ws.idle, i, i+1)
			w.expiry.Stop()
			return w
		}
	}
	return nil
}

func (ws *warmWorkers) keep(w *worker, most int) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.idle = append(ws.idle, w)
	w.expiry = time.AfterFunc(warmFor, func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		ws.discardLocked(w)
	})
	if ws.closed || len(ws.idle) > most {
		ws.discardLocked(ws.idle[0])
	}
}

func (ws *warmWorkers) discardLocked(w *worker) {
	if i := slices.Index(ws.idle, w); i >= 0 {
		ws.idle = slices.Delete(ws.idle, i, i+1)
		w.expiry.Stop()
		ws.closing.Go(w.Close)
	}
}

func (ws *warmWorkers) close() {
	ws.mu.Lock()
	ws.closed = true
	for len(ws.idle) > 0 {
		ws.discardLocked(ws.idle[0])
	}
	ws.mu.Unlock()
	ws.closing.Wait()
}
