package journal

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var (
	// ErrNotFound means that no invocation has the id.
	ErrNotFound = errors.New("no such invocation")
	// ErrExists means that the id is taken.
	ErrExists = errors.New("the invocation exists")
	// ErrBusy means that another runner holds the lease.
	ErrBusy = errors.New("another process is running the invocation")
	// ErrNewer means that a later release wrote the data, which is left untouched.
	ErrNewer = errors.New("it was written by a newer nativesandbox; upgrade to use it")
	// ErrDamaged means that stored data is unreadable in a way that no crash explains.
	ErrDamaged = errors.New("it is damaged; restore it from a backup, or remove it with `nativesandbox workflow rm`")
)

// Store holds invocations. It is safe for concurrent use, by several processes too.
type Store interface {
	// Create stores a new invocation durably, or fails with ErrExists.
	Create(ctx context.Context, invocation Invocation) error
	Get(ctx context.Context, id string) (Invocation, error)
	// List returns the invocations that a query picks, oldest first.
	List(ctx context.Context, query Query) ([]Invocation, error)
	// Entries returns what has been committed to a journal.
	Entries(ctx context.Context, id string) ([]Entry, error)
	// Due returns the ids of those invocations of the named workflows whose DueAt has
	// come or that have unseen messages, longest overdue first and at most MaxDue. Some may be leased.
	Due(ctx context.Context, workflows []string, now time.Time) ([]string, error)
	// Acquire takes the lease without waiting, or fails with ErrBusy.
	Acquire(ctx context.Context, id string) (Lease, error)
	// Post adds a message durably, with no lease. It fails with ErrExists if its Key is taken, or with ErrInboxFull.
	Post(ctx context.Context, id string, message Message) error
	// Messages returns an invocation's messages in the order of their posting, without the first skip.
	Messages(ctx context.Context, id string, skip int) ([]Message, error)
	Definitions
	Close() error
}

// MaxDue is the most ids that Store.Due returns.
const MaxDue = 1000

// Lease is the right to change one invocation. Make one call on it at a time.
// After an error, a write may or may not have happened: release the lease.
type Lease interface {
	// Append commits all of the entries or none, and returns once they are durable.
	Append(ctx context.Context, entries []Entry) error
	// Save replaces the record, durably.
	Save(ctx context.Context, invocation Invocation) error
	// Delete removes the record and the journal.
	Delete(ctx context.Context) error
	// Lost is closed if the lease ends before Release. Writes fail from then on.
	Lost() <-chan struct{}
	Release()
}

// About names the invocation in an error, and leaves nil as it is.
func About(id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("invocation %s: %w", id, err)
}

// Unreadable stands in a list for a record, so that one bad record hides no other.
func Unreadable(id string, err error) Invocation {
	failure := &Failure{Code: "damaged", Message: err.Error()}
	return Invocation{ID: id, State: State{Status: StatusDamaged, Error: failure}}
}
