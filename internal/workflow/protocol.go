package workflow

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// What the host and the prelude's workflow/host.ts say on a task's stream, as JSON. The host
// sends a start, then the history as arrays of placedEntry, then for each append the position
// up to which the journal is durable. The worker sends messages, the last of them an end.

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
	opStepReopen  = "op_step_reopen"
	opSleep       = "op_set_timeout"
	opWait        = "op_hitl_wait"
	opWaitResolve = "op_hitl_resolve"
)

type start struct {
	Describe       bool                   `json:"describe"`
	Now            int64                  `json:"now"`
	Seed           [4]uint32              `json:"seed"`
	TaskPrefix     string                 `json:"taskPrefix"`
	Input          json.RawMessage        `json:"input,omitempty"`
	InputIsValid   bool                   `json:"inputIsValid"`
	Answers        map[int]journal.Answer `json:"answers"`
	Length         int                    `json:"length"`
	Replayed       int                    `json:"replayed"`
	Completed      bool                   `json:"completed"`
	WaitGraceMs    int64                  `json:"waitGraceMs"`
	SuspendAfterMs int64                  `json:"suspendAfterMs"`
	SkipSleeps     bool                   `json:"skipSleeps"`
}

type placedEntry struct {
	journal.Entry
	Position int `json:"position"`
}

// message has one field set.
type message struct {
	Commit []journal.Entry `json:"commit"`
	Show   *Line           `json:"show"`
	Input  json.RawMessage `json:"input"`
	End    *end            `json:"end"`
}

type end struct {
	Status          journal.Status   `json:"status"`
	Result          json.RawMessage  `json:"result"`
	Error           *journal.Failure `json:"error"`
	Waits           []journal.Wait   `json:"waits"`
	WakeAt          int64            `json:"wakeAt"`
	UnfinishedSteps []string         `json:"unfinishedSteps"`
}

// valid reports whether an end is one that an honest worker could send.
func (e *end) valid() bool {
	if (e.Error != nil) != (e.Status == journal.StatusFailed) {
		return false
	}
	if e.WakeAt < 0 || time.UnixMilli(e.WakeAt).Year() > 9000 {
		return false
	}
	switch e.Status {
	case journal.StatusWaitingHuman:
		return len(e.Waits) > 0 && !slices.ContainsFunc(e.Waits, isAnswered)
	case journal.StatusRunning:
		return e.WakeAt > 0
	default:
		return e.Status == journal.StatusCompleted || e.Status == journal.StatusFailed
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
		size += 80 + len(entry.Op) + len(entry.Name) + len(entry.Args) + len(entry.Result)
	}
	return size
}
