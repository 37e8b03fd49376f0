// Package journal says what is stored of a workflow's invocation, which is one record and an
// append-only list of entries, and what a Store must do. The stores themselves are in stores/.
//
// Anyone may read, and post a Message. Other writing takes the invocation's Lease, which one holder has at
// a time and which ends with its holder's process.
package journal

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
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
	Within int `json:"within,omitempty"`
	// Snapshot names the files of the invocation's sandbox, as a step that used it left them.
	Snapshot string `json:"snapshot,omitempty"`
	// Message is the number of the signal that a wait took.
	Message int   `json:"message,omitempty"`
	At      int64 `json:"at,omitempty"` // Unix ms
}

// Invocation is the record of one run of a workflow. Its State changes, and so may its File and Code.
type Invocation struct {
	ID string `json:"invocationId"`
	// Workflow is the name under which servers run it. It is empty if none should.
	Workflow string `json:"workflow,omitempty"`
	File     string `json:"file"`
	// Code is the hash of the code that it is pinned to. It is empty until its code has been stored.
	Code string `json:"code,omitempty"`
	// Parent is the invocation that started it, and Depth is the number of its ancestors.
	Parent string `json:"parent,omitempty"`
	Depth  int    `json:"depth,omitempty"`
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
	StatusWaiting      Status = "waiting" // for a signal or a child
	StatusCompleted    Status = "completed"
	StatusFailed       Status = "failed"
	StatusCancelled    Status = "cancelled"
	StatusDamaged      Status = "damaged"
)

// ParseStatus reads a status in any letter case.
func ParseStatus(text string) (Status, error) {
	statuses := []Status{
		StatusPending, StatusRunning, StatusWaitingHuman, StatusWaiting,
		StatusCompleted, StatusFailed, StatusCancelled, StatusDamaged,
	}
	for _, status := range statuses {
		if strings.EqualFold(text, string(status)) {
			return status, nil
		}
	}
	return "", fmt.Errorf("%.40q is not a status; use one of %v", text, statuses)
}

// Ended reports whether nothing more will happen, unless somebody runs a failed invocation again.
func (s Status) Ended() bool {
	return s == StatusCompleted || s == StatusFailed || s == StatusCancelled
}

// Waits reports whether the invocation is suspended until a message comes.
func (s Status) Waits() bool { return s == StatusWaitingHuman || s == StatusWaiting }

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
	// Signals and Children are the names and the ids that a suspended invocation waits for.
	Signals  []string `json:"signals,omitempty"`
	Children []string `json:"children,omitempty"`
	// Seen is how many of its messages a run has acted on or kept. While there are more, it is due.
	Seen int `json:"seen,omitempty"`
	// Granted says that it has run with a grant.
	Granted bool `json:"granted,omitempty"`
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

// CheckID refuses an id that is not safe as a file name or in a URL.
func CheckID(id string) error {
	if len(id) > 128 || !idPattern().MatchString(id) {
		const rule = "use 1 to 128 letters, digits, '_', '.', ':', '@' and '-', starting with a letter or digit"
		return fmt.Errorf("invocation id %.140q is not valid; %s", id, rule)
	}
	return nil
}

var idPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:@-]*$`) })
