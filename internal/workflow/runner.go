// Package workflow is the host's side of durable workflows. It runs an invocation
// in a worker, keeps its journal for it, and serves invocations over HTTP:
//
//	err := store.Create(ctx, workflow.NewInvocation(id, file, input))
//	claim, err := workflow.ClaimInvocation(ctx, store, id, 0)
//	defer claim.Release()
//	outcome, err := runner.Run(ctx, claim, source, workflow.Options{})
//
// Replay itself is in the prelude's workflow/ folder. All that a worker sends is
// hostile, and can reach only the invocation that it was started for.
package workflow

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// Types declares the workflow API for TypeScript.
//
//go:embed tide.d.ts
var Types string

// The codes of failures that the host finds. The others are the prelude's and jsproto's.
const (
	CodeBundle       = "bundle"
	CodeJournalLimit = "journal-limit"
	codeDamaged      = "damaged"
)

// The prelude's codes that the host uses too.
const (
	codeMismatch     = "determinism-violation"
	codeInvalidInput = "invalid-input"
)

// Runner runs workflows.
type Runner struct {
	// StartWorker starts a worker of the workflow profile. Each run has its own.
	StartWorker func(context.Context) (*jshost.Worker, error)
	Limits      jsproto.Limits
	// SourceRoot is bundle.Options.SourceRoot.
	SourceRoot string
}

// Options adjust one run.
type Options struct {
	// OnOutput gets the console lines that are not replayed.
	OnOutput func(Line)
	// WaitGrace is how long a run that awaits a human stays for its sleeps before it suspends.
	WaitGrace time.Duration

	suspendAfter time.Duration // a longer sleep suspends the run
	skipSleeps   bool
	answers      map[int]journal.Answer // in advance, by ordinal
	retryCrash   bool                   // a worker's crash is an error rather than the invocation's failure
	served       bool                   // a failure is always saved, lest the invocation stay due
}

// Outcome is how a run ended.
type Outcome struct {
	journal.State
	// Resolved lists the tasks whose answers it journaled.
	Resolved []string
	appended int
}

// Bundle bundles a workflow. The error is a *journal.Failure.
func (r *Runner) Bundle(file string) (jshost.Source, error) {
	program, err := bundle.FromFile(file, bundle.Options{Workflow: true, SourceRoot: r.SourceRoot})
	if err != nil {
		return jshost.Source{}, &journal.Failure{Code: CodeBundle, Message: err.Error()}
	}
	return jshost.Source{Entry: program.Entry, Code: program.Code, SourceMap: program.SourceMap}, nil
}

// Run replays a claimed invocation and carries it on until it completes, fails or suspends.
// An error is not the workflow's fault, and leaves the invocation to be run again.
func (r *Runner) Run(ctx context.Context, claim *Claim, source jshost.Source, options Options) (Outcome, error) {
	if err := claim.load(ctx); err != nil {
		return Outcome{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-claim.lease.Lost():
			cancel(fmt.Errorf("invocation %s: the connection to the store was lost, and the lease with it; run it again to carry on", claim.Record.ID))
		case <-ctx.Done():
		}
	}()

	keeper := newKeeper(claim, options.OnOutput)
	if claim.Record.Input == nil {
		// The input has yet to be accepted, and another release may have stored it.
		if err := checkNumbers(claim.Record.GivenInput, mayRound); err != nil {
			return keeper.conclude(ctx, failed(codeInvalidInput, "invalid input: it %v", err), options.served)
		}
	}
	replayed := history(slices.Concat(claim.entries, keeper.unwritten))
	claim.entries, claim.loaded = nil, false
	settings := startOf(claim.Record, options)
	settings.Length, settings.Replayed = keeper.length, len(replayed)
	ending, err := r.execute(ctx, source, settings, replayed, keeper)
	if failure, ok := errors.AsType[*jshost.Failure](err); ok && (failure.Code != jsproto.CodeCrashed || !options.retryCrash) {
		ending, err = failed(failure.Code, "%s", failure.Message), nil
	}
	if err != nil {
		return Outcome{}, err
	}
	// A replay gives the result that is stored, whatever it holds.
	rounded := checkNumbers(ending.Result, mayRound)
	if rounded != nil && !sameJSON(ending.Result, claim.Record.Result) {
		ending = failed(jsproto.CodeException, "the workflow's result %v", rounded)
	}
	return keeper.conclude(ctx, ending, options.served)
}

func startOf(record journal.Invocation, options Options) start {
	// The same wait gets the same task id, however often a crash has it begun again.
	digest := sha256.Sum256(fmt.Append(nil, record.ID, record.StartedAt.UnixMilli()))
	settings := start{
		Now: record.StartedAt.UnixMilli(), Seed: record.Seed, TaskPrefix: fmt.Sprintf("task-%x-", digest[:8]),
		Input: record.GivenInput, Answers: map[int]journal.Answer{}, SkipSleeps: options.skipSleeps,
		WaitGraceMs: options.WaitGrace.Milliseconds(), SuspendAfterMs: options.suspendAfter.Milliseconds(),
		Completed: record.Status == journal.StatusCompleted,
	}
	if record.Input != nil {
		settings.Input, settings.InputIsValid = record.Input, true
	}
	maps.Copy(settings.Answers, options.answers)
	for _, wait := range record.Waits {
		if wait.Answer != nil {
			settings.Answers[wait.Ordinal] = *wait.Answer
		}
	}
	return settings
}

// Description is what a module exports.
type Description struct {
	Schema json.RawMessage `json:"schema"`
	Tests  json.RawMessage `json:"tests"`
}

// Describe loads a workflow without calling it. What its top level does is stored nowhere.
func (r *Runner) Describe(ctx context.Context, source jshost.Source) (description Description, err error) {
	claim := &Claim{Record: NewInvocation("", "", nil), lease: discard{}}
	settings := startOf(claim.Record, Options{skipSleeps: true})
	settings.Describe = true
	ending, err := r.execute(ctx, source, settings, nil, newKeeper(claim, nil))
	switch {
	case err != nil:
		return description, err
	case ending.Error != nil:
		return description, ending.Error
	case ending.Status != journal.StatusCompleted:
		return description, errors.New("the module waits for a human at its top level; move the wait into main")
	}
	return description, json.Unmarshal(ending.Result, &description)
}

type discard struct{ journal.Lease }

func (discard) Append(context.Context, []journal.Entry) error  { return nil }
func (discard) Save(context.Context, journal.Invocation) error { return nil }

func (r *Runner) execute(ctx context.Context, source jshost.Source, settings start, replayed []placedEntry, keeper *keeper) (ending *end, err error) {
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	worker, err := r.StartWorker(ctx)
	if err != nil {
		return nil, err
	}
	defer worker.Close()
	defer context.AfterFunc(ctx, worker.Kill)()
	program, err := worker.Load(ctx, jshost.Config{Source: source, PausableClock: true, Settings: jsproto.Settings{
		Name: source.Entry, Profile: jsproto.ProfileWorkflow, Runner: "runners/workflow", Limits: r.Limits, Pool: jsproto.Pool{SingleUse: true},
	}})
	if err != nil {
		return nil, err
	}
	task, err := program.Start(nil, nil, false, nil)
	if err != nil {
		return nil, err
	}
	defer task.Close()
	task.LimitMessages(maxMessageBytes)
	go sendHistory(task, settings, replayed)
	return keeper.serve(ctx, task)
}

// sendHistory stops at an error, of which the task's reader will hear too.
func sendHistory(task *jshost.Task, settings start, entries []placedEntry) {
	send := func(value any) bool {
		encoded, err := json.Marshal(value)
		if err != nil {
			task.Close()
		}
		return task.Send(encoded) == nil
	}
	for ok := send(settings); ok && len(entries) > 0; {
		count := 0
		for size := 0; count < len(entries) && size < pageBytes; count++ {
			size += sizeOf(entries[count].Entry)
		}
		ok, entries = send(entries[:count]), entries[count:]
	}
}
