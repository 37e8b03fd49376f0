package workflow

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// What the host and the prelude's workflow/host.ts say on a task's stream, as JSON. The host
// sends a start, then the history as arrays of placedEntry, and then news.
// The worker sends messages, the last of them an end.

const (
	// The prelude keeps a commit under 32 Mi UTF-16 units, each of which is at most three bytes.
	maxMessageBytes = 97 << 20
	pageBytes       = 256 << 10
)

// The journal's operations that the host looks into.
const (
	opConsole      = "op_console"
	opStepBegin    = "op_step_begin"
	opStepRetry    = "op_step_retry"
	opStepComplete = "op_step_complete"
	// opStepReopen cancels the failure just before it. See reopening.
	opStepReopen    = "op_step_reopen"
	opSleep         = "op_set_timeout"
	opWait          = "op_hitl_wait"
	opWaitResolve   = "op_hitl_resolve"
	opChild         = "op_child"
	opChildComplete = "op_child_complete"
	opCancel        = "op_cancel"
)

type start struct {
	Describe       bool                       `json:"describe"`
	Now            int64                      `json:"now"`
	Seed           [4]uint32                  `json:"seed"`
	Digest         string                     `json:"digest"`
	Input          json.RawMessage            `json:"input,omitempty"`
	InputIsValid   bool                       `json:"inputIsValid"`
	Answers        map[int]journal.Answer     `json:"answers"`
	ChildResults   map[string]json.RawMessage `json:"childResults"`
	Length         int                        `json:"length"`
	Replayed       int                        `json:"replayed"`
	Unread         int                        `json:"unread"`
	Completed      bool                       `json:"completed"`
	Moving         bool                       `json:"moving"`
	WaitGraceMs    int64                      `json:"waitGraceMs"`
	SuspendAfterMs int64                      `json:"suspendAfterMs"`
	SkipSleeps     bool                       `json:"skipSleeps"`
}

type placedEntry struct {
	journal.Entry
	Position int `json:"position"`
}

// news has one field set.
type news struct {
	// Durable is the position up to which the journal is durable.
	Durable  int        `json:"durable,omitempty"`
	Messages []delivery `json:"messages,omitempty"`
	// Crowded says that other invocations are waiting for a worker.
	Crowded bool `json:"crowded,omitempty"`
	// Looked answers a message's Look.
	Looked int64 `json:"looked,omitempty"`
}

// delivery is a journal.Message with its number.
type delivery struct {
	Number int                 `json:"number"`
	Kind   journal.MessageKind `json:"kind"`
	Name   string              `json:"name"`
	Value  json.RawMessage     `json:"value"`
	At     int64               `json:"at"`
}

// message has one field set.
type message struct {
	Commit []journal.Entry `json:"commit"`
	Show   *Line           `json:"show"`
	Input  json.RawMessage `json:"input"`
	End    *end            `json:"end"`
	// Replayed says that new code has matched the whole journal, and Rest that a long wait begins.
	Replayed bool `json:"replayed"`
	Rest     bool `json:"rest"`
	// NeedsGrant says that the code has come to use a grant that is withheld.
	NeedsGrant bool `json:"needsGrant"`
	// Look asks for all the messages that were sent up to a time that has passed.
	Look int64 `json:"look"`
}

type end struct {
	Status          journal.Status   `json:"status"`
	Result          json.RawMessage  `json:"result"`
	Error           *journal.Failure `json:"error"`
	Waits           []journal.Wait   `json:"waits"`
	WakeAt          int64            `json:"wakeAt"`
	UnfinishedSteps []string         `json:"unfinishedSteps"`
	Signals         []string         `json:"signals"`
	Children        []string         `json:"children"`
	// Heard is the number of the last message that the run got.
	Heard int `json:"heard"`
	// Tidy says that it left nothing running in its isolate.
	Tidy bool `json:"tidy"`
}

// valid reports whether an end is one that an honest worker could send.
func (e *end) valid() bool {
	if (e.Error != nil) != (e.Status == journal.StatusFailed) {
		return false
	}
	if e.WakeAt < 0 || time.UnixMilli(e.WakeAt).Year() > 9000 {
		return false
	}
	if slices.ContainsFunc(e.Waits, isAnswered) {
		return false
	}
	switch e.Status {
	case journal.StatusWaitingHuman:
		return len(e.Waits) > 0
	case journal.StatusWaiting:
		return len(e.Signals)+len(e.Children) > 0
	case journal.StatusRunning:
		return e.WakeAt > 0
	default:
		return e.Status.Ended()
	}
}

// Line is one console call, with no line ending.
type Line struct {
	Level   string `json:"level"`
	Message string `json:"message"`
}

func failed(code, format string, args ...any) *end {
	failure := &journal.Failure{Code: code, Message: fmt.Sprintf(format, args...)}
	return &end{Status: journal.StatusFailed, Error: failure}
}

// sizeOf is about what entries take in a store.
func sizeOf(entries ...journal.Entry) (size int) {
	for _, entry := range entries {
		size += 80 + len(entry.Op) + len(entry.Name) + len(entry.Snapshot) + len(entry.Args) + len(entry.Result)
	}
	return size
}
