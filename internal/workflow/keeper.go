package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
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

// keeper keeps the journal and the record of one run.
type keeper struct {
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
}

func newKeeper(claim *Claim, output func(Line)) *keeper {
	k := &keeper{claim: claim, output: output, unwritten: reopening(claim.Record.State, claim.entries)}
	k.length, k.size = len(claim.entries)+len(k.unwritten), sizeOf(claim.entries...)
	return k
}

var errProtocol = &jshost.Failure{Code: jsproto.CodeCrashed, Message: "the worker broke the workflow protocol"}

// serve handles a task's messages up to its end.
func (k *keeper) serve(ctx context.Context, task *jshost.Task) (*end, error) {
	for batched := 0; ; {
		text, err := task.Receive()
		if errors.Is(err, io.EOF) {
			err = errProtocol
		}
		var ending *end
		if err == nil {
			ending, err = k.handle(ctx, text)
		}
		if batched += len(text); err == nil && ending == nil && batched < maxBatchBytes && task.Ready() {
			continue
		}
		batched = 0
		appended := k.dirty
		if err := k.flush(ctx); err != nil {
			return nil, err
		}
		if err != nil || ending != nil {
			return ending, err
		}
		if appended {
			_ = task.Send(strconv.AppendInt(nil, int64(k.length), 10)) // Receive will say what is wrong
		}
	}
}

func (k *keeper) handle(ctx context.Context, text []byte) (*end, error) {
	var m message
	if !utf8.Valid(text) || json.Unmarshal(text, &m) != nil {
		return nil, errProtocol
	}
	switch {
	case len(m.Commit) > 0:
		return k.add(m.Commit), nil
	case m.Show != nil:
		k.lines = append(k.lines, *m.Show)
		return nil, nil
	case m.Input != nil && k.claim.Record.Input == nil:
		if len(m.Input) > maxEndBytes {
			return failed(CodeJournalLimit, "the input with its defaults is over the limit of %d MiB", maxEndBytes>>20), nil
		}
		k.claim.Record.Input = m.Input
		return nil, k.markRunning(ctx)
	case m.End != nil && len(text) > maxEndBytes:
		return failed(CodeJournalLimit, "the workflow's result, error or open waits are over the limit of %d MiB", maxEndBytes>>20), nil
	case m.End != nil && m.End.valid():
		return m.End, nil
	}
	return nil, errProtocol
}

func (e *end) valid() bool {
	if (e.Error != nil) != (e.Status == journal.StatusFailed) || e.WakeAt < 0 || time.UnixMilli(e.WakeAt).Year() > 9000 {
		return false
	}
	switch e.Status {
	case journal.StatusWaitingHuman:
		return len(e.Waits) > 0 && !slices.ContainsFunc(e.Waits, func(wait journal.Wait) bool { return wait.Answer != nil })
	case journal.StatusRunning:
		return e.WakeAt > 0
	default:
		return e.Status == journal.StatusCompleted || e.Status == journal.StatusFailed
	}
}

// add takes a commit, or returns the end of a run whose journal is full.
func (k *keeper) add(entries []journal.Entry) *end {
	length, size := k.length+len(entries), k.size+sizeOf(entries...)
	if length > maxEntries || size > maxJournalBytes {
		return failed(CodeJournalLimit, "the journal is full at %d entries or %d MiB; split the work over several invocations", maxEntries, maxJournalBytes>>20)
	}
	k.length, k.size, k.dirty = length, size, true
	k.unwritten = append(k.unwritten, entries...)
	for _, entry := range entries {
		if entry.Op == opConsole && entry.Within == 0 { // a step's lines were shown as they came
			k.lines = append(k.lines, consoleLine(entry))
		}
	}
	return nil
}

func consoleLine(entry journal.Entry) (line Line) {
	_ = json.Unmarshal(entry.Result, &line) // a malformed one is empty
	line.Message = strings.TrimSuffix(line.Message, "\n")
	return line
}

func (k *keeper) flush(ctx context.Context) error {
	if k.dirty {
		if err := k.write(ctx); err != nil {
			return err
		}
	}
	if k.output != nil {
		for _, line := range k.lines {
			k.output(line)
		}
	}
	k.lines = nil
	return nil
}

func (k *keeper) write(ctx context.Context) error {
	if !k.live {
		if err := k.markRunning(ctx); err != nil {
			return err
		}
	}
	at := now().UnixMilli()
	for i, entry := range k.unwritten {
		k.unwritten[i].At = at
		if entry.Op == opWaitResolve {
			k.outcome.Resolved = append(k.outcome.Resolved, entry.Name)
		}
	}
	if err := k.claim.lease.Append(ctx, k.unwritten); err != nil {
		return err
	}
	k.claim.forgetResolved(k.unwritten)
	k.outcome.appended += len(k.unwritten)
	k.unwritten, k.dirty = nil, false
	return nil
}

func (k *keeper) markRunning(ctx context.Context) error {
	state := &k.claim.Record.State
	state.Status, state.Result, state.Error, state.WakeAt = journal.StatusRunning, nil, nil, time.Time{}
	state.UnfinishedSteps = nil
	k.live = true
	return k.claim.save(ctx)
}

// conclude records how the run ended.
func (k *keeper) conclude(ctx context.Context, ending *end, served bool) (Outcome, error) {
	before := k.claim.Record.State
	state := before
	state.Status, state.Result, state.Error, state.Waits, state.WakeAt = ending.Status, ending.Result, ending.Error, ending.Waits, time.Time{}
	state.UnfinishedSteps = ending.UnfinishedSteps
	if ending.WakeAt > 0 {
		state.WakeAt = time.UnixMilli(ending.WakeAt).UTC()
	}
	if ending.Status != journal.StatusCompleted {
		state.Waits = keepAnswers(ending.Waits, before.Waits)
	}
	k.outcome.State = state
	// Replaying with the wrong code, or under tighter limits, takes nothing from an invocation.
	settled := before.Status != journal.StatusPending && before.Status != journal.StatusRunning
	begun := before.Input != nil || k.length > 0 // a module's top level runs before its input is checked
	if ending.Error != nil && !k.live && !served && begun && (settled || ending.Error.Code == codeMismatch) {
		return k.outcome, nil
	}
	k.claim.Record.State = state
	return k.outcome, k.claim.save(ctx)
}

// keepAnswers adds to the open waits the answers that were accepted but that the run did not get to.
func keepAnswers(open, before []journal.Wait) []journal.Wait {
	for _, answered := range before {
		if answered.Answer != nil {
			open = append(slices.DeleteFunc(open, func(wait journal.Wait) bool { return wait.TaskID == answered.TaskID }), answered)
		}
	}
	return open
}
