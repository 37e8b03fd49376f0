package servecmd

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// relatives runs the children and the parents of a command's invocation, which no server will.
type relatives struct {
	run   *workflowRun
	slots chan struct{}
	// nudge says that the command's own invocation has a new message, and idle that no relative is left to run.
	nudge, idle chan struct{}

	mu sync.Mutex
	// active has those that run or wait for a slot, and whether each must be looked at again afterwards.
	active map[string]bool
	err    error
}

func newRelatives(run *workflowRun) *relatives {
	return &relatives{
		run:    run,
		slots:  make(chan struct{}, usualWorkflowWorkers()),
		nudge:  make(chan struct{}, 1),
		idle:   make(chan struct{}, 1),
		active: map[string]bool{},
	}
}

func notify(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// optionsFor returns those of a run of the command's invocation, or of a relative.
func (r *relatives) optionsFor(ctx context.Context, record journal.Invocation) workflow.Options {
	return workflow.Options{
		OnOutput:  r.run.output,
		WaitGrace: waitGrace,
		OnDue:     func(id string) { r.offer(ctx, id) },
		NewChild: func(ctx context.Context, name string) (journal.Invocation, error) {
			return r.newChild(ctx, record, name)
		},
	}
}

// newChild looks for NAME/main.ts in --workflows, or else beside the parent's file and then beside its folder.
func (r *relatives) newChild(ctx context.Context, parent journal.Invocation, name string) (journal.Invocation, error) {
	own := filepath.Dir(parent.File)
	folders := []string{own, filepath.Dir(own)}
	if r.run.c.IsSet("workflows") {
		folders = []string{r.run.c.String("workflows")}
	}
	for _, folder := range folders {
		file := workflow.Folder(folder).FileOf(name)
		if file == "" {
			continue
		}
		file, err := filepath.Abs(file)
		if err != nil {
			return journal.Invocation{}, err
		}
		// A server would run the child with grants that this command cannot judge, so the command runs it.
		return r.run.library.NewInvocation(ctx, "", file)
	}
	const problem = "there is no workflow %.200q; put it in NAME/main.ts, beside this one or in --workflows"
	return journal.Invocation{}, &journal.Failure{Code: workflow.CodeRefused, Message: fmt.Sprintf(problem, name)}
}

func (r *relatives) offer(ctx context.Context, id string) {
	if id == r.run.id {
		notify(r.nudge)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, isActive := r.active[id]
	r.active[id] = isActive
	if !isActive {
		go r.drive(ctx, id)
	}
}

func (r *relatives) drive(ctx context.Context, id string) {
	for again := true; again; {
		r.slots <- struct{}{}
		err := r.carryOn(ctx, id)
		<-r.slots
		r.mu.Lock()
		r.err = errors.Join(r.err, err)
		again = r.active[id]
		r.active[id] = false
		if !again {
			delete(r.active, id)
		}
		if len(r.active) == 0 {
			notify(r.idle)
		}
		r.mu.Unlock()
	}
}

func (r *relatives) carryOn(ctx context.Context, id string) error {
	claim, err := workflow.ClaimInvocation(ctx, r.run.store, id, 0)
	if errors.Is(err, journal.ErrBusy) || errors.Is(err, journal.ErrNotFound) {
		return nil // whoever has it will see its messages
	}
	if err != nil {
		return err
	}
	defer claim.Release()
	if claim.Record.Workflow != "" || claim.Record.Status.Ended() {
		return nil
	}
	canGoOn, err := claim.CanGoOn(ctx)
	if err == nil && canGoOn {
		err = r.runOnce(ctx, claim)
	}
	if errors.Is(err, workflow.ErrNeedsGrant) {
		printer.Notef("invocation %s needs its grants; add them to: %s", id, r.run.command(id, "run -i", "", ""))
		return nil
	}
	if err != nil {
		return err
	}
	for _, child := range claim.Record.Children {
		r.offer(ctx, child)
	}
	if record := claim.Record; record.Status.Ended() && record.Parent == "" {
		printer.Notef("the parent, invocation %s, is %s", id, record.Status)
	}
	r.run.explainSuspension(id, "", claim.Record.State)
	return nil
}

func (r *relatives) runOnce(ctx context.Context, claim *workflow.Claim) error {
	options := r.optionsFor(ctx, claim.Record)
	options.Served = true // nobody is there to hear of a failure but its parent
	code, err := r.run.library.Pinned(ctx, claim.Record, "")
	if failure, ok := errors.AsType[*journal.Failure](err); ok {
		_, err = r.run.runner.Fail(ctx, claim, failure, options)
	} else if err == nil {
		_, err = r.run.runner.Run(ctx, claim, code, options)
	}
	return err
}

func (r *relatives) isIdle() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.active) == 0
}

// awaitNews returns once the command's invocation has a message, or a time comes, or no relative is running.
func (r *relatives) awaitNews(wakeAt time.Time) {
	var due <-chan time.Time
	if !wakeAt.IsZero() {
		due = time.After(time.Until(wakeAt))
	}
	for !r.isIdle() {
		select {
		case <-r.nudge:
			return
		case <-due:
			return
		case <-r.idle:
		}
	}
}

// wait returns once every relative has ended or is suspended.
func (r *relatives) wait() error {
	for !r.isIdle() {
		<-r.idle
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}
