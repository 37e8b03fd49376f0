package workflow

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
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

// digestOf is the same for each run of an invocation, and for no other, not even a later one of the same id.
// The ids of its tasks, its children and its sandbox, and its idempotency keys, are made from it.
func digestOf(record journal.Invocation) string {
	digest := sha256.Sum256(fmt.Append(nil, record.ID, record.StartedAt.UnixMilli()))
	return hex.EncodeToString(digest[:16])
}

// Claim is an invocation that no other process can change until Release.
type Claim struct {
	// Record is saved, with any changes made to it, when a run gets past the end of the journal.
	Record   journal.Invocation
	lease    journal.Lease
	store    journal.Store
	entries  []journal.Entry
	messages []journal.Message
	loaded   bool
}

// ClaimInvocation waits up to patience for an invocation's lease.
// That of a process that was just killed takes a moment to end.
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
	deadline := time.Now().Add(patience)
	for {
		lease, err := store.Acquire(ctx, id)
		if !errors.Is(err, journal.ErrBusy) || !time.Now().Before(deadline) || ctx.Err() != nil {
			return lease, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Release ends the claim.
func (c *Claim) Release() { c.lease.Release() }

// IsDue reports whether a server has reason to run the invocation.
func (c *Claim) IsDue(ctx context.Context) (bool, error) {
	if due := c.Record.DueAt; !due.IsZero() && !due.After(time.Now()) {
		return true, nil
	}
	unseen, err := c.store.Messages(ctx, c.Record.ID, c.Record.Seen)
	if errors.Is(err, journal.ErrDamaged) {
		return true, nil // so that the run fails it
	}
	if err != nil || len(unseen) == 0 {
		return false, err
	}
	if !c.Record.Status.Ended() {
		return true, nil
	}
	c.Record.Seen += len(unseen) // they came too late
	return false, c.lease.Save(ctx, c.Record)
}

// CanGoOn reports whether a run would get further than the last one, for an invocation that no server runs.
func (c *Claim) CanGoOn(ctx context.Context) (bool, error) {
	isAwake := !c.Record.WakeAt.IsZero() && !c.Record.WakeAt.After(time.Now())
	if !c.Record.Status.Waits() || isAwake {
		return true, nil
	}
	return c.IsDue(ctx)
}

// cancelIfLost waits for ctx to end, and ends it if the lease is lost first.
func (c *Claim) cancelIfLost(ctx context.Context, cancel context.CancelCauseFunc) {
	select {
	case <-c.lease.Lost():
		const lost = "the connection to the store was lost, and the lease with it; run it again to carry on"
		cancel(fmt.Errorf("invocation %s: %s", c.Record.ID, lost))
	case <-ctx.Done():
	}
}

// load reads the journal and the messages, unless they have been read since the last run.
func (c *Claim) load(ctx context.Context) error {
	if c.loaded {
		return nil
	}
	entries, err := c.store.Entries(ctx, c.Record.ID)
	if err != nil {
		return err
	}
	c.messages, err = c.store.Messages(ctx, c.Record.ID, 0)
	if err != nil {
		return err
	}
	c.entries = entries
	c.loaded = true
	applyAnswers(&c.Record.State, c.messages)
	c.forgetResolved(c.entries) // a crash may have come between the journal and the record
	return nil
}

// unload drops the journal, which a run is about to outdate.
func (c *Claim) unload() {
	c.entries = nil
	c.messages = nil
	c.loaded = false
}

func (c *Claim) forgetResolved(entries []journal.Entry) {
	for _, entry := range entries {
		if entry.Op == opWaitResolve {
			c.Record.Waits = withoutTask(c.Record.Waits, entry.Name)
		}
	}
}

// save stores the record, with when a server should next run it.
func (c *Claim) save(ctx context.Context) error {
	record := &c.Record
	record.UpdatedAt = now()
	switch {
	case record.Workflow == "", record.Status.Ended():
		record.DueAt = time.Time{}
	case record.Status.Waits(), !record.WakeAt.IsZero():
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
		const remedy = "leave the input out to carry on with it, or use a new id"
		return fmt.Errorf("invocation %s began with another input; %s", c.Record.ID, remedy)
	}
	return nil
}
