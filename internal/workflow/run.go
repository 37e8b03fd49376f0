package workflow

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workflow/box"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// run is one pass through an invocation: its replay, and what follows until it ends or suspends.
type run struct {
	runner   *Runner
	claim    *Claim
	options  Options
	grant    Grant
	recorder *recorder
	inbox    *inbox
	family   *family
	box      *box.Box
	// isWithheld says that the invocation has run with a grant, and that this run has none.
	isWithheld bool
	// mustStop says that it was cancelled by force.
	mustStop bool
	// abort ends the run with an error of the host's.
	abort context.CancelCauseFunc
}

func (r *Runner) newRun(ctx context.Context, claim *Claim, options Options) (*run, error) {
	if err := claim.load(ctx); err != nil {
		return nil, err
	}
	record := claim.Record
	grant := r.grantOf(record.Workflow)
	isWithheld := record.Granted && grant.Guard == nil
	if isWithheld && options.NewChild != nil {
		options.NewChild = refuseChild
	}
	run := &run{
		isWithheld: isWithheld,
		runner:     r,
		claim:      claim,
		options:    options,
		grant:      grant,
		recorder:   newRecorder(claim, options.OnOutput),
		inbox:      newInbox(claim),
		family:     newFamily(claim, options),
		box:        r.boxOf(record, grant.Sandbox),
		mustStop:   slices.ContainsFunc(claim.messages, isStop) && !record.Status.Ended(),
	}
	for _, entry := range claim.entries {
		run.box.Recall(entry.Snapshot)
	}
	return run, nil
}

func (r *Runner) boxOf(record journal.Invocation, grant *box.Grant) *box.Box {
	return box.New(r.Sandboxes, digestOf(record), record.ID, grant)
}

func (r *run) carryOn(ctx context.Context, code Code) (Outcome, error) {
	record := &r.claim.Record
	switch {
	case record.Status == journal.StatusCancelled:
		return Outcome{State: record.State}, nil
	case r.mustStop:
		return r.stop(ctx)
	}
	if record.Input == nil {
		// The input has yet to be accepted, and another release may have stored it.
		if err := checkNumbers(record.GivenInput, mayRound); err != nil {
			return r.conclude(ctx, failed(codeInvalidInput, "invalid input: it %v", err))
		}
	}
	if record.Status != journal.StatusCompleted {
		if err := errors.Join(r.box.CheckFiles(ctx), r.family.catchUp(ctx)); err != nil {
			return Outcome{}, err
		}
	}

	ending, err := r.replay(ctx, code)
	failure, workerFailed := errors.AsType[*jshost.Failure](err)
	if workerFailed && (failure.Code != jsproto.CodeCrashed || !r.options.RetryCrash) {
		ending, err = failed(failure.Code, "%s", failure.Message), nil
	}
	if errors.Is(err, errStopped) {
		return r.stop(ctx)
	}
	if errors.Is(err, ErrNeedsGrant) && record.Status.Waits() {
		// That keeps an answer which the run was given, and makes the invocation due for its servers.
		if err := r.recorder.markRunning(ctx); err != nil {
			return Outcome{}, err
		}
	}
	if err != nil {
		return Outcome{}, errors.Join(err, r.box.Rest(context.WithoutCancel(ctx)))
	}
	// A replay gives the result that is stored, whatever it holds.
	rounded := checkNumbers(ending.Result, mayRound)
	if rounded != nil && !sameJSON(ending.Result, record.Result) {
		ending = failed(jsproto.CodeException, "the workflow's result %v", rounded)
	}
	if ending.Error != nil && r.grant.Guard == nil && lacksGrant.MatchString(ending.Error.Message) {
		ending.Error.Message += "; a step has it once the operator grants hosts, as with --allow-host"
		ending.Error.Stack = ""
	}
	return r.conclude(ctx, ending)
}

var lacksGrant = regexp.MustCompile(`^((fetch|crypto|setInterval) is not defined|setTimeout is not a function)$`)

// replay gives the journal to a worker, and records what that does next.
func (r *run) replay(ctx context.Context, code Code) (*end, error) {
	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)
	go r.claim.cancelIfLost(ctx, r.abort)

	record := &r.claim.Record
	record.Granted = record.Granted || r.grant.Guard != nil
	replayed := history(slices.Concat(r.claim.entries, r.recorder.unwritten))
	r.claim.unload()
	settings := startOf(*record, r.options)
	settings.Length = r.recorder.length
	settings.Replayed = len(replayed)
	settings.Unread = len(r.inbox.unread)
	settings.Moving = code.Hash != record.Code

	r.recorder.secrets = r.grant.redactor()
	r.recorder.onCommit = r.onCommit
	r.recorder.onRest = r.box.Rest
	r.recorder.onLook = r.inbox.look
	r.recorder.onReplayed = func(ctx context.Context) error {
		record.Code = code.Hash
		record.File = code.File
		r.recorder.onReplayed = nil
		return r.claim.save(ctx)
	}
	return r.execute(ctx, code, settings, replayed)
}

func (r *run) onCommit(ctx context.Context, entries []placedEntry) error {
	for _, entry := range entries {
		if err := r.family.note(ctx, entry); err != nil {
			return err
		}
		if err := r.box.Committed(ctx, entry.Snapshot); err != nil {
			return err
		}
	}
	return nil
}

func startOf(record journal.Invocation, options Options) start {
	settings := start{
		Now:            record.StartedAt.UnixMilli(),
		Seed:           record.Seed,
		Digest:         digestOf(record),
		Input:          record.GivenInput,
		Answers:        map[int]journal.Answer{},
		ChildResults:   options.childResults,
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

// stop ends an invocation that was cancelled by force, and its children.
func (r *run) stop(ctx context.Context) (Outcome, error) {
	if err := r.family.tellChildren(ctx, journal.KindStop); err != nil {
		return Outcome{}, err
	}
	return r.conclude(ctx, &end{Status: journal.StatusCancelled})
}

// conclude records how the run ended. What comes before the save is done again if a crash prevents that.
func (r *run) conclude(ctx context.Context, ending *end) (Outcome, error) {
	state, isSaved := r.recorder.conclusion(ending, r.options.Served)
	state.Seen = r.inbox.seenBy(ending)
	state.Children = r.family.among(ending.Children)
	outcome := r.recorder.outcome
	outcome.State = state
	if !isSaved {
		return outcome, nil
	}
	leave := r.box.Rest
	if state.Status.Ended() {
		leave = r.box.RemoveSandbox
	}
	if err := errors.Join(leave(ctx), r.family.tellParent(ctx, state)); err != nil {
		return Outcome{}, err
	}
	r.claim.Record.State = state
	if err := r.claim.save(ctx); err != nil {
		return Outcome{}, err
	}
	if isFinal(state.Status) { // a failed one keeps its snapshot, to be carried on from
		return outcome, r.box.RemoveSnapshots(ctx)
	}
	return outcome, nil
}
