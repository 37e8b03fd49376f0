// Package workflow is the host's side of durable workflows. It runs an invocation
// in a worker, and keeps its journal for it:
//
//	err := store.Create(ctx, workflow.NewInvocation(id, file, input))
//	claim, err := workflow.ClaimInvocation(ctx, store, id, 0)
//	defer claim.Release()
//	outcome, err := runner.Run(ctx, claim, code, workflow.Options{})
//
// journal/ holds the stores, box/ an invocation's sandbox, and server/ the HTTP server that runs
// invocations as they come due.
//
// The worker's side of replay is in the prelude's workflow/ folder. All that a worker sends
// is hostile, and can reach only the invocation that it was started for.
package workflow

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"math"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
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
	CodeRefused      = "refused" // of a child that cannot be started
)

// The prelude's codes that the host uses too.
const (
	codeMismatch     = "determinism-violation"
	codeInvalidInput = "invalid-input"
)

// Runner runs workflows. Close one that keeps workers warm.
type Runner struct {
	// StartWorker starts a worker of the workflow profile, which has one run at a time.
	StartWorker func(context.Context) (*jshost.Worker, error)
	Limits      jsproto.Limits
	// SourceRoot is bundle.Options.SourceRoot.
	SourceRoot string
	// GrantOf says what a workflow may reach. The name is empty for one that no server runs. Nil grants nothing.
	GrantOf func(workflow string) Grant
	// Sandboxes holds the sandboxes of invocations. Without it, none may be granted one.
	Sandboxes *sandbox.Manager
	// KeepWarm is the most workers to keep, each for another run of the same workflow and code.
	KeepWarm int

	warm warmWorkers
}

// Options adjust one run.
type Options struct {
	// OnOutput gets the console lines that are not replayed.
	OnOutput func(Line)
	// WaitGrace is how long a run that awaits a message stays for its sleeps before it suspends.
	WaitGrace time.Duration
	// SuspendAfter, if set, is the longest sleep or pause that the run stays for. A longer one suspends it.
	SuspendAfter time.Duration
	// IsCrowded, if set, says that others are waiting for a worker. Then any sleep or pause suspends the run.
	IsCrowded func() bool
	// RetryCrash makes a worker's crash an error of the run rather than the invocation's failure.
	RetryCrash bool
	// Served has every failure saved, since a server would otherwise find the invocation due for ever.
	Served bool

	// NewChild returns the record of a new invocation of a workflow. A *journal.Failure goes to the parent.
	// Without it no child starts, as in a test.
	NewChild func(ctx context.Context, workflow string) (journal.Invocation, error)
	// OnDue is told of each invocation that the run has started, or has sent a message to.
	OnDue func(id string)
	// Nudge has the run look for messages at once, rather than at its next poll.
	Nudge <-chan struct{}

	// Test cases use these.
	skipSleeps   bool
	answers      map[int]journal.Answer     // in advance, by ordinal
	childResults map[string]json.RawMessage // in place of children, by workflow
}

// Outcome is how a run ended.
type Outcome struct {
	journal.State
	// Resolved lists the tasks whose answers it journaled.
	Resolved []string
	appended int
}

// Run replays a claimed invocation and carries it on until it ends or suspends. If the code is not that to which
// the invocation is pinned, it moves there once its journal has replayed.
// An error is not the workflow's fault, and leaves the invocation to be run again.
func (r *Runner) Run(ctx context.Context, claim *Claim, code Code, options Options) (Outcome, error) {
	run, err := r.newRun(ctx, claim, options)
	if err != nil {
		return Outcome{}, err
	}
	return run.carryOn(ctx, code)
}

// Fail ends an invocation with a failure that the host found without running it.
func (r *Runner) Fail(ctx context.Context, claim *Claim, failure *journal.Failure, options Options) (Outcome, error) {
	options.Served = true
	run, err := r.newRun(ctx, claim, options)
	if errors.Is(err, journal.ErrDamaged) {
		claim.loaded = true // as if its journal were empty
		run, err = r.newRun(ctx, claim, options)
		run.inbox.count.Store(math.MaxInt32) // no message can make it due again
	}
	if err != nil {
		return Outcome{}, err
	}
	if run.mustStop {
		return run.stop(ctx)
	}
	return run.conclude(ctx, &end{Status: journal.StatusFailed, Error: failure})
}

// Close ends the workers that are kept warm.
func (r *Runner) Close() { r.warm.close() }
