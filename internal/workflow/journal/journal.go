// Package journal stores workflow invocations: for each, one record and an
// append-only list of entries. The fs, sqlite and postgres stores behave alike.
//
// Anyone may read. Writing takes the invocation's Lease, which one holder has at
// a time and which ends with its holder's process.
package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
)

// formatVersion is that of everything stored, the meaning of entries included.
const formatVersion = 1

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

// Entry is one operation of a workflow, or the outcome of one. Positions count from 1.
type Entry struct {
	Op      string          `json:"op"`
	Result  json.RawMessage `json:"result"`
	IsError bool            `json:"is_error"`
	// Name is the step's name or the file's path, which a replay must match.
	Name string          `json:"name,omitempty"`
	Args json.RawMessage `json:"args,omitempty"`
	// Ref is the position of the operation that this entry is an outcome of.
	Ref int `json:"ref,omitempty"`
	// Within is the position of the step in whose body this happened.
	Within int   `json:"within,omitempty"`
	At     int64 `json:"at,omitempty"` // Unix ms
}

// Invocation is the record of one run of a workflow. Only its State changes.
type Invocation struct {
	ID string `json:"invocationId"`
	// Workflow is the name under which servers run it. It is empty if none should.
	Workflow string `json:"workflow,omitempty"`
	File     string `json:"file"`
	// StartedAt is also what the workflow's clock shows.
	StartedAt time.Time `json:"startedAt"`
	Seed      [4]uint32 `json:"seed"` // of Math.random
	State
}

// Status says where an invocation stands.
type Status string

// The statuses. A store never holds StatusDamaged: List gives it to a record that it cannot read.
const (
	StatusPending      Status = "pending"
	StatusRunning      Status = "running"
	StatusWaitingHuman Status = "waitingHuman"
	StatusCompleted    Status = "completed"
	StatusFailed       Status = "failed"
	StatusDamaged      Status = "damaged"
)

// State is the part of a record that runs change.
type State struct {
	Status    Status    `json:"status"`
	UpdatedAt time.Time `json:"updatedAt"`
	// GivenInput is as the caller gave it. Input is set once that has passed the schema, and has its defaults.
	GivenInput json.RawMessage `json:"givenInput,omitempty"`
	Input      json.RawMessage `json:"input,omitempty"`
	Result     json.RawMessage `json:"result,omitempty"`
	Error      *Failure        `json:"error,omitempty"`
	Waits      []Wait          `json:"waits,omitempty"`
	// UnfinishedSteps names the steps that a completed invocation left without an outcome.
	UnfinishedSteps []string `json:"unfinishedSteps,omitempty"`
	// WakeAt is when the first sleep of a suspended invocation ends.
	WakeAt time.Time `json:"wakeAt,omitzero"`
	// DueAt is when a server should next run it. Zero means never.
	DueAt time.Time `json:"dueAt,omitzero"`
}

// Failure is why an invocation failed.
type Failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Stack   string `json:"stack,omitempty"`
	// Step names the step whose error ended the workflow, if nothing was journaled after it.
	Step string `json:"step,omitempty"`
}

func (f *Failure) Error() string { return f.Message }

// Wait is a human wait that the journal has no outcome for.
type Wait struct {
	TaskID  string          `json:"taskId"`
	Ordinal int             `json:"ordinal"`
	Request json.RawMessage `json:"request"`
	// Answer has been accepted, and the next run will journal it.
	Answer *Answer `json:"answer,omitempty"`
}

// Answer is the outcome of a human wait.
type Answer struct {
	Action     string          `json:"action"`
	Payload    json.RawMessage `json:"payload"`
	Comment    *string         `json:"comment"`
	ResolvedBy *string         `json:"resolvedBy"`
	ResolvedAt time.Time       `json:"resolvedAt"`
}

// Store holds invocations. It is safe for concurrent use, by several processes too.
type Store interface {
	// Create stores a new invocation durably, or fails with ErrExists.
	Create(ctx context.Context, invocation Invocation) error
	Get(ctx context.Context, id string) (Invocation, error)
	// List returns every invocation, oldest first.
	List(ctx context.Context) ([]Invocation, error)
	// Entries returns what has been committed to a journal.
	Entries(ctx context.Context, id string) ([]Entry, error)
	// Due returns the ids of those invocations of the named workflows whose DueAt has
	// come, longest overdue first and at most maxDue. Some may be leased.
	Due(ctx context.Context, workflows []string, now time.Time) ([]string, error)
	// Acquire takes the lease without waiting, or fails with ErrBusy.
	Acquire(ctx context.Context, id string) (Lease, error)
	Close() error
}

const maxDue = 1000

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

// Options say which store to open.
type Options struct {
	Kind string // "fs", "sqlite" or "postgres"
	Dir  string // of fs and sqlite
	URL  string // of postgres
	// LeaseTimeout is how long postgres keeps the lease of a holder that has gone silent,
	// and how long a call waits for a server that has; default 15 s.
	LeaseTimeout time.Duration
}

// ErrUnknownKind means that Options.Kind names no store.
var ErrUnknownKind = errors.New("use fs, sqlite or postgres")

// Open opens a store, and creates it if need be.
func Open(ctx context.Context, options Options) (store Store, err error) {
	kind := strings.ToLower(options.Kind)
	switch kind {
	case "fs":
		store, err = openFS(options.Dir)
	case "sqlite":
		store, err = openSQLite(ctx, options.Dir)
	case "postgres":
		store, err = openPostgres(ctx, options.URL, options.LeaseTimeout)
	default:
		return nil, fmt.Errorf("unknown store %q; %w", options.Kind, ErrUnknownKind)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the %s store: %w", kind, err)
	}
	return store, nil
}

// CheckID refuses an id that is not safe as a file name or in a URL.
func CheckID(id string) error {
	if len(id) > 128 || !idPattern().MatchString(id) {
		return fmt.Errorf("invocation id %.140q is not valid; use 1 to 128 letters, digits, '_', '.', ':', '@' and '-', starting with a letter or digit", id)
	}
	return nil
}

var idPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:@-]*$`) })

func about(id string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("invocation %s: %w", id, err)
}
