package workflow

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// Limits on the JSON that callers give.
const (
	MaxInputBytes = 4 << 20
	maxInputDepth = 1000
)

var (
	// ErrNotWaiting means that an invocation has no such human wait to answer.
	ErrNotWaiting = errors.New("is not waiting for a human")
	// ErrWhichWait means that an answer must name its task.
	ErrWhichWait = errors.New("is waiting for several human tasks")
)

// now is as precise as JavaScript's clock.
func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// NewInvocation returns the record of an invocation that has yet to run. An empty id asks for a random one.
func NewInvocation(id, file string, input json.RawMessage) journal.Invocation {
	invocation := journal.Invocation{ID: cmp.Or(id, uuid.NewString()), File: file, StartedAt: now()}
	invocation.State = journal.State{Status: journal.StatusPending, UpdatedAt: invocation.StartedAt, GivenInput: input}
	_ = binary.Read(rand.Reader, binary.LittleEndian, &invocation.Seed) // the reader cannot fail
	return invocation
}

// ParseJSON checks JSON from a caller against the limits, and returns it compacted.
func ParseJSON(text []byte) (json.RawMessage, error) {
	if len(text) > MaxInputBytes {
		return nil, fmt.Errorf("is over the limit of %d MiB", MaxInputBytes>>20)
	}
	if !utf8.Valid(text) {
		return nil, errors.New("is not UTF-8; save it as UTF-8")
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return nil, fmt.Errorf("is not JSON at %s: %w", placeOfFault(text), err)
	}
	if err := checkDepth(compact.Bytes()); err != nil {
		return nil, err
	}
	if err := checkNumbers(compact.Bytes(), mayRound); err != nil {
		return nil, err
	}
	return compact.Bytes(), nil
}

func checkDepth(text json.RawMessage) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for depth := 0; depth <= maxInputDepth; {
		token, err := decoder.Token()
		switch {
		case err != nil:
			return nil // the end of the text
		case token == json.Delim('[') || token == json.Delim('{'):
			depth++
		case token == json.Delim(']') || token == json.Delim('}'):
			depth--
		}
	}
	return fmt.Errorf("is nested more than %d levels deep", maxInputDepth)
}

// placeOfFault parses again, because Compact's errors have no offset.
func placeOfFault(text []byte) string {
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		text = text[:max(fault.Offset-1, 0)]
	}
	lastLine := text[bytes.LastIndexByte(text, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(text, []byte("\n"))+1, utf8.RuneCount(lastLine)+1)
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

// Claim is an invocation that no other process can change until Release.
type Claim struct {
	// Record is saved, with any changes made to it, when a run gets past the end of the journal.
	Record  journal.Invocation
	lease   journal.Lease
	store   journal.Store
	entries []journal.Entry
	loaded  bool
}

// ClaimInvocation waits up to patience for an invocation's lease. That of a process that was just killed takes a moment to end.
func ClaimInvocation(ctx context.Context, store journal.Store, id string, patience time.Duration) (*Claim, error) {
	lease, err := Lease(ctx, store, id, patience)
	if err != nil {
		return nil, err
	}
	record, err := store.Get(ctx, id)
	if err != nil {
		lease.Release()
		return nil, err
	}
	return &Claim{Record: record, lease: lease, store: store}, nil
}

// Lease is Store.Acquire with patience.
func Lease(ctx context.Context, store journal.Store, id string, patience time.Duration) (journal.Lease, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		lease, err := store.Acquire(ctx, id)
		if !errors.Is(err, journal.ErrBusy) || !time.Now().Before(deadline) || ctx.Err() != nil {
			return lease, err
		}
	}
}

// Release ends the claim.
func (c *Claim) Release() { c.lease.Release() }

func (c *Claim) load(ctx context.Context) (err error) {
	if c.loaded {
		return nil
	}
	if c.entries, err = c.store.Entries(ctx, c.Record.ID); err != nil {
		return err
	}
	c.loaded = true
	c.forgetResolved(c.entries) // a crash may have come between the journal and the record
	return nil
}

func (c *Claim) forgetResolved(entries []journal.Entry) {
	for _, entry := range entries {
		if entry.Op == opWaitResolve {
			c.Record.Waits = slices.DeleteFunc(c.Record.Waits, func(wait journal.Wait) bool { return wait.TaskID == entry.Name })
		}
	}
}

// save stores the record, with when a server should next run it.
func (c *Claim) save(ctx context.Context) error {
	record := &c.Record
	record.UpdatedAt = now()
	switch {
	case record.Workflow == "", record.Status == journal.StatusCompleted, record.Status == journal.StatusFailed:
		record.DueAt = time.Time{}
	case record.Status == journal.StatusWaitingHuman, !record.WakeAt.IsZero():
		record.DueAt = record.WakeAt
	case record.DueAt.IsZero(), record.DueAt.After(record.UpdatedAt):
		record.DueAt = record.UpdatedAt // so that another takes over if we die
	}
	return c.lease.Save(ctx, *record)
}

// SetInput gives the invocation its input. Once one has passed the schema, it cannot change.
func (c *Claim) SetInput(input json.RawMessage) error {
	switch {
	case input == nil:
	case c.Record.Input == nil:
		c.Record.GivenInput = input
	case !sameJSON(input, c.Record.GivenInput) && !sameJSON(input, c.Record.Input):
		return fmt.Errorf("invocation %s began with another input; leave the input out to carry on with it, or use a new id", c.Record.ID)
	}
	return nil
}

// Answer answers a human wait, for the next run to journal, and returns its task's id. With only one wait open, taskID may be empty.
func (c *Claim) Answer(ctx context.Context, taskID string, answer journal.Answer) (string, error) {
	if err := c.load(ctx); err != nil {
		return "", err
	}
	wait, err := findWait(c.Record, taskID)
	if err != nil {
		return "", err
	}
	answer.ResolvedAt = now()
	wait.Answer = &answer
	return wait.TaskID, nil
}

// OpenWaits returns the human waits that can be answered.
func OpenWaits(state journal.State) []journal.Wait {
	return slices.DeleteFunc(slices.Clone(state.Waits), func(wait journal.Wait) bool { return wait.Answer != nil })
}

func findWait(record journal.Invocation, taskID string) (*journal.Wait, error) {
	var found *journal.Wait
	var ids []string
	for i, wait := range record.Waits {
		if wait.Answer == nil && (taskID == "" || taskID == wait.TaskID) {
			found, ids = &record.Waits[i], append(ids, wait.TaskID)
		}
	}
	switch {
	case len(ids) > 1:
		return nil, fmt.Errorf("invocation %s %w; name one of %s", record.ID, ErrWhichWait, strings.Join(ids, ", "))
	case found != nil:
		return found, nil
	case taskID != "":
		return nil, fmt.Errorf("invocation %s %w on task %.200q", record.ID, ErrNotWaiting, taskID)
	default:
		return nil, fmt.Errorf("invocation %s %w; its status is %s", record.ID, ErrNotWaiting, record.Status)
	}
}
