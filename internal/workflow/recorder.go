package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const (
	maxEntries      = 1_000_000
	maxJournalBytes = 256 << 20
	maxEndBytes     = 16 << 20 // a result, or the requests of the open waits
	maxBatchBytes   = 1 << 20
)

// recorder writes the journal and the record of one run.
type recorder struct {
	claim  *Claim
	output func(Line)
	// length and size count what is unwritten too.
	length, size int
	// unwritten goes out as one append with whatever else has arrived, and lines are shown after that.
	unwritten []journal.Entry
	lines     []Line
	dirty     bool
	live      bool // the record says that the invocation is running
	outcome   Outcome

	// secrets, if set, keeps their values out of all that is recorded.
	secrets *strings.Replacer
	// onCommit, onReplayed, onRest and onLook are told what a run's worker has done, if they are set.
	onCommit   func(context.Context, []placedEntry) error
	onReplayed func(context.Context) error
	onRest     func(context.Context) error
	onLook     func(upTo int64)
	heard      bool // the worker has said something
}

func newRecorder(claim *Claim, output func(Line)) *recorder {
	r := &recorder{claim: claim, output: output, unwritten: reopening(claim.Record.State, claim.entries)}
	r.length = len(claim.entries) + len(r.unwritten)
	r.size = sizeOf(claim.entries...)
	return r
}

var errProtocol = &jshost.Failure{Code: jsproto.CodeCrashed, Message: "the worker broke the workflow protocol"}

// serve handles a task's messages up to its end.
func (r *recorder) serve(ctx context.Context, link *link) (*end, error) {
	task := link.task
	batched := 0
	for {
		text, err := task.Receive()
		if errors.Is(err, io.EOF) {
			err = errProtocol
		}
		var ending *end
		if err == nil {
			r.heard = true
			ending, err = r.handle(ctx, text)
		}
		batched += len(text)
		goesOn := err == nil && ending == nil
		if goesOn && batched < maxBatchBytes && task.Ready() {
			continue
		}
		batched = 0
		appended := r.dirty
		if err := r.flush(ctx); err != nil {
			return nil, err
		}
		if !goesOn {
			return ending, err
		}
		if appended {
			link.send(news{Durable: r.length})
		}
	}
}

func (r *recorder) handle(ctx context.Context, text []byte) (*end, error) {
	if r.secrets != nil {
		text = []byte(r.secrets.Replace(string(text)))
	}
	var m message
	if !utf8.Valid(text) || json.Unmarshal(text, &m) != nil {
		return nil, errProtocol
	}
	switch {
	case len(m.Commit) > 0:
		return r.add(m.Commit), nil
	case m.Show != nil:
		r.lines = append(r.lines, *m.Show)
		return nil, nil
	case m.Replayed && r.onReplayed != nil:
		return nil, r.onReplayed(ctx)
	case m.Rest && r.onRest != nil:
		return nil, r.onRest(ctx)
	case m.Look > 0 && r.onLook != nil:
		r.onLook(m.Look)
		return nil, nil
	case m.NeedsGrant:
		return nil, ErrNeedsGrant
	case m.Input != nil && r.claim.Record.Input == nil:
		if len(m.Input) > maxEndBytes {
			const tooLarge = "the input with its defaults is over the limit of %d MiB"
			return failed(CodeJournalLimit, tooLarge, maxEndBytes>>20), nil
		}
		r.claim.Record.Input = m.Input
		return nil, r.markRunning(ctx)
	case m.End != nil && len(text) > maxEndBytes:
		const tooLarge = "the workflow's result, error or open waits are over the limit of %d MiB"
		return failed(CodeJournalLimit, tooLarge, maxEndBytes>>20), nil
	case m.End != nil && m.End.valid():
		return m.End, nil
	}
	return nil, errProtocol
}

// add takes a commit, or returns the end of a run whose journal is full.
func (r *recorder) add(entries []journal.Entry) *end {
	length := r.length + len(entries)
	size := r.size + sizeOf(entries...)
	if length > maxEntries || size > maxJournalBytes {
		const full = "the journal is full at %d entries or %d MiB; split the work over several invocations"
		return failed(CodeJournalLimit, full, maxEntries, maxJournalBytes>>20)
	}
	r.length = length
	r.size = size
	r.dirty = true
	r.unwritten = append(r.unwritten, entries...)
	for _, entry := range entries {
		if entry.Op == opConsole && entry.Within == 0 { // a step's lines were shown as they came
			r.lines = append(r.lines, consoleLine(entry))
		}
	}
	return nil
}

func consoleLine(entry journal.Entry) (line Line) {
	_ = json.Unmarshal(entry.Result, &line) // a malformed one is empty
	line.Message = strings.TrimSuffix(line.Message, "\n")
	return line
}

func (r *recorder) flush(ctx context.Context) error {
	if r.dirty {
		if err := r.write(ctx); err != nil {
			return err
		}
	}
	if r.output != nil {
		for _, line := range r.lines {
			r.output(line)
		}
	}
	r.lines = nil
	return nil
}

func (r *recorder) write(ctx context.Context) error {
	if !r.live {
		if err := r.markRunning(ctx); err != nil {
			return err
		}
	}
	at := now().UnixMilli()
	for i, entry := range r.unwritten {
		r.unwritten[i].At = at
		if entry.Op == opWaitResolve {
			r.outcome.Resolved = append(r.outcome.Resolved, entry.Name)
		}
	}
	if err := r.claim.lease.Append(ctx, r.unwritten); err != nil {
		return err
	}
	r.claim.forgetResolved(r.unwritten)
	r.outcome.appended += len(r.unwritten)
	written := placed(r.unwritten, r.length-len(r.unwritten))
	r.unwritten = nil
	r.dirty = false
	if r.onCommit == nil {
		return nil
	}
	return r.onCommit(ctx, written)
}

func (r *recorder) markRunning(ctx context.Context) error {
	state := &r.claim.Record.State
	state.Status = journal.StatusRunning
	state.Result = nil
	state.Error = nil
	state.WakeAt = time.Time{}
	state.UnfinishedSteps = nil
	state.Signals = nil
	state.Children = nil
	r.live = true
	return r.claim.save(ctx)
}

// conclusion returns the state in which a run ends, and whether that is to be saved.
func (r *recorder) conclusion(ending *end, served bool) (state journal.State, isSaved bool) {
	before := r.claim.Record.State
	state = before
	state.Status = ending.Status
	state.Result = ending.Result
	state.Error = ending.Error
	state.Waits = ending.Waits
	state.Signals = ending.Signals
	state.Children = ending.Children
	state.UnfinishedSteps = ending.UnfinishedSteps
	state.WakeAt = time.Time{}
	if ending.WakeAt > 0 {
		state.WakeAt = time.UnixMilli(ending.WakeAt).UTC()
	}
	if !isFinal(ending.Status) {
		state.Waits = keepAnswers(ending.Waits, before.Waits)
	}
	// Replaying with the wrong code, or under tighter limits, takes nothing from an invocation.
	settled := before.Status != journal.StatusPending && before.Status != journal.StatusRunning
	begun := before.Input != nil || r.length > 0 // a module's top level runs before its input is checked
	isHarmless := ending.Error != nil && !r.live && !served && begun && (settled || ending.Error.Code == codeMismatch)
	return state, !isHarmless
}

// isFinal reports whether an invocation can never be carried on.
func isFinal(status journal.Status) bool {
	return status == journal.StatusCompleted || status == journal.StatusCancelled
}
