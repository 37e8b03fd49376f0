package workflow

import (
	"encoding/json"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// history returns what a replay needs of a journal: nothing from inside steps, whose
// bodies it skips, no console text, and no failure that has been cancelled.
func history(entries []journal.Entry) []placedEntry {
	needed := make([]placedEntry, 0, len(entries))
	for i, entry := range entries {
		reopened := i+1 < len(entries) && entries[i+1].Op == opStepReopen
		if entry.Within != 0 || reopened {
			continue
		}
		if entry.Op == opConsole || entry.Op == opStepBegin {
			entry.Result = nil
		}
		entry.At = 0
		needed = append(needed, placedEntry{entry, i + 1})
	}
	return needed
}

// reopening returns the entry that gives a step another go, if its failure is what ended
// the invocation and the workflow has journaled nothing since.
func reopening(state journal.State, entries []journal.Entry) []journal.Entry {
	if state.Error == nil || state.Error.Step == "" || len(entries) == 0 {
		return nil
	}
	last := entries[len(entries)-1]
	if last.Op != opStepComplete || !last.IsError || last.Name != state.Error.Step {
		return nil
	}
	return []journal.Entry{{Op: opStepReopen, Name: last.Name, Ref: last.Ref}}
}

// sendHistory stops at an error, of which the task's reader will hear too.
func sendHistory(task *jshost.Task, settings start, entries []placedEntry) {
	send := func(value any) bool {
		encoded, err := json.Marshal(value)
		if err != nil {
			task.Close()
		}
		return task.Send(encoded) == nil
	}
	if !send(settings) {
		return
	}
	for len(entries) > 0 {
		page := firstPage(entries)
		if !send(page) {
			return
		}
		entries = entries[len(page):]
	}
}

// firstPage returns as many entries as it takes to fill pageBytes.
func firstPage(entries []placedEntry) []placedEntry {
	size := 0
	for i, entry := range entries {
		size += sizeOf(entry.Entry)
		if size >= pageBytes {
			return entries[:i+1]
		}
	}
	return entries
}
