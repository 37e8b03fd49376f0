package workflow

import (
	"encoding/json"
	"sync"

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
		if entry.Op == opChild {
			entry.Args = nil
		}
		entry.At = 0
		needed = append(needed, placedEntry{entry, i + 1})
	}
	return needed
}

// placed numbers entries that follow so many others.
func placed(entries []journal.Entry, before int) []placedEntry {
	numbered := make([]placedEntry, len(entries))
	for i, entry := range entries {
		numbered[i] = placedEntry{entry, before + i + 1}
	}
	return numbered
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

// link sends to a task for several goroutines.
type link struct {
	mu   sync.Mutex
	task *jshost.Task
}

// send reports whether it could. The task's reader will hear why not.
func (l *link) send(value any) bool {
	encoded, err := json.Marshal(value)
	if err != nil {
		l.task.Close()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.task.Send(encoded) == nil
}

func (l *link) sendHistory(settings start, entries []placedEntry) bool {
	if !l.send(settings) {
		return false
	}
	for len(entries) > 0 {
		page := firstPage(entries)
		if !l.send(page) {
			return false
		}
		entries = entries[len(page):]
	}
	return true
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
