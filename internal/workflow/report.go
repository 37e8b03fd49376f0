package workflow

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// Report is what users see of a run, on the command line and over HTTP.
type Report struct {
	InvocationID string           `json:"invocationId"`
	Status       journal.Status   `json:"status"`
	Result       json.RawMessage  `json:"result"`
	Error        *journal.Failure `json:"error"`
	// PendingHumanWait is the first of PendingHumanWaits.
	PendingHumanWait  *journal.Wait  `json:"pendingHumanWait"`
	PendingHumanWaits []journal.Wait `json:"pendingHumanWaits"`
	PendingSignals    []string       `json:"pendingSignals,omitempty"`
	PendingChildren   []string       `json:"pendingChildren,omitempty"`
	WakeAt            time.Time      `json:"wakeAt,omitzero"`
	UnfinishedSteps   []string       `json:"unfinishedSteps,omitempty"`
}

// NewReport reports a state.
func NewReport(id string, state journal.State) Report {
	report := Report{
		InvocationID:      id,
		Status:            state.Status,
		Result:            state.Result,
		Error:             state.Error,
		PendingHumanWaits: append([]journal.Wait{}, OpenWaits(state)...),
		PendingSignals:    state.Signals,
		PendingChildren:   state.Children,
		WakeAt:            state.WakeAt,
		UnfinishedSteps:   state.UnfinishedSteps,
	}
	if len(report.PendingHumanWaits) > 0 {
		report.PendingHumanWait = &report.PendingHumanWaits[0]
	}
	return report
}

// UnfinishedNote tells a person of the steps that a completed invocation left without an outcome.
func UnfinishedNote(steps []string) string {
	return fmt.Sprintf("the workflow completed with unfinished steps: %.200q; await each one that must finish", steps)
}

// Summary is what users see of a stored invocation.
type Summary struct {
	Report
	Workflow  string    `json:"workflow,omitempty"`
	File      string    `json:"file,omitempty"`
	Code      string    `json:"code,omitempty"`
	Parent    string    `json:"parent,omitempty"`
	StartedAt time.Time `json:"startedAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Summarize summarizes a record.
func Summarize(record journal.Invocation) Summary {
	return Summary{
		Report:    NewReport(record.ID, record.State),
		Workflow:  record.Workflow,
		File:      record.File,
		Code:      record.Code,
		Parent:    record.Parent,
		StartedAt: record.StartedAt,
		UpdatedAt: record.UpdatedAt,
	}
}
