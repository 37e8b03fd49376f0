// Package workflow is the host's side of durable workflows. It runs an invocation
// in a worker, and keeps its journal for it:
//
//	err := store.Create(ctx, workflow.NewInvocation(id, file, input))
//	claim, err := workflow.ClaimInvocation(ctx, store, id, 0)
//	defer claim.Release()
//	outcome, err := runner.Run(ctx, claim, source, workflow.Options{})
//
// journal/ holds the stores, and server/ the HTTP server that runs invocations as they come due.
//
// The worker's side of replay is in the prelude's workflow/ folder. All that a worker sends
// is hostile, and can reach only the invocation that it was started for.
package workflow

import (
	"context"
	"crypto/sha256"
	_ "embed"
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
	CodeDamaged      = "damaged"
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
	// SuspendAfter, if set, is the longest sleep that the run stays for. A longer one suspends it.
	SuspendAfter time.Duration
	// RetryCrash makes a worker's crash an error of the run rather than the invocation's failure.
	RetryCrash bool
	// Served has every failure saved, since a server would otherwise find the invocation due for ever.
	Served bool

	// Test cases use these.
	skipSleeps bool
	answers    map[int]journal.Answer // in advance, by ordinal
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
	go claim.cancelIfLost(ctx, cancel)

	recorder := newRecorder(claim, options.OnOutput)
	if claim.Record.Input == nil {
		// The input has yet to be accepted, and another release may have stored it.
		if err := checkNumbers(claim.Record.GivenInput, mayRound); err != nil {
			return recorder.conclude(ctx, failed(codeInvalidInput, "invalid input: it %v", err), options.Served)
		}
	}
	replayed := history(slices.Concat(claim.entries, recorder.unwritten))
	claim.unload()
	settings := startOf(claim.Record, options)
	settings.Length = recorder.length
	settings.Replayed = len(replayed)
	ending, err := r.execute(ctx, source, settings, replayed, recorder)
	failure, workerFailed := errors.AsType[*jshost.Failure](err)
	if workerFailed && (failure.Code != jsproto.CodeCrashed || !options.RetryCrash) {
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
	return recorder.conclude(ctx, ending, options.Served)
}

func startOf(record journal.Invocation, options Options) start {
	// The same wait gets the same task id, however often a crash has it begun again.
	digest := sha256.Sum256(fmt.Append(nil, record.ID, record.StartedAt.UnixMilli()))
	settings := start{
		Now:            record.StartedAt.UnixMilli(),
		Seed:           record.Seed,
		TaskPrefix:     fmt.Sprintf("task-%x-", digest[:8]),
		Input:          record.GivenInput,
		Answers:        map[int]journal.Answer{},
		SkipSleeps:     options.skipSleeps,
		WaitGraceMs:    options.WaitGrace.Milliseconds(),
		SuspendAfterMs: options.SuspendAfter.Milliseconds(),
		Completed:      record.Status == journal.StatusCompleted,
	}
	if record.Input != nil {
		settings.Input = record.Input
		settings.InputIsValid = true
	}
	maps.Copy(settings.Answers, options.answers)
	for _, wait := range record.Waits {
		if wait.Answer != nil {
			settings.Answers[wait.Ordinal] = *wait.Answer
		}
	}
	return settings
}

// execute runs a workflow in a new worker, and gives the recorder all that it sends.
func (r *Runner) execute(
	ctx context.Context, source jshost.Source, settings start, replayed []placedEntry, recorder *recorder,
) (ending *end, err error) {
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
		Name:    source.Entry,
		Profile: jsproto.ProfileWorkflow,
		Runner:  "runners/workflow",
		Limits:  r.Limits,
		Pool:    jsproto.Pool{SingleUse: true},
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
	return recorder.serve(ctx, task)
}
