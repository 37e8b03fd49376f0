package workflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const maxDetail = 100

var fileVerbs = map[string]string{
	"op_read_file": "read", "op_read_file_bytes": "read", "op_write_file": "write", "op_write_file_bytes": "write",
	"op_remove_file": "remove", "op_list_files": "list",
}

// Narrate says in a few words what the entry at index i of a journal records.
// The text is the workflow's, so escape it.
func Narrate(entries []journal.Entry, i int) (event, detail string) {
	entry := entries[i]
	var result struct {
		Value, Bytes            json.RawMessage
		Error                   struct{ Message string }
		Message, TaskID, Action string
		ResolvedBy, ID          string
	}
	var args struct {
		Ms    int64
		Title string
	}
	// What an entry lacks, or holds in another shape, stays empty.
	_ = json.Unmarshal(entry.Result, &result)
	_ = json.Unmarshal(entry.Args, &args)
	took := ""
	if entry.Ref >= 1 && entry.Ref <= i {
		took = fmt.Sprintf(" after %v", time.Duration(entry.At-entries[entry.Ref-1].At)*time.Millisecond)
	}
	step := fmt.Sprintf("step %q ", shorten(entry.Name))

	switch entry.Op {
	case opConsole:
		line := consoleLine(entry)
		event, detail = line.Level, line.Message
	case opStepBegin:
		event = step + "began"
	case opStepRetry:
		event, detail = step+"will retry", result.Error.Message
	case opStepReopen:
		event = step + "was reopened"
	case opStepComplete:
		event, detail = step+"completed"+took, string(result.Value)
		if entry.IsError {
			event, detail = step+"failed"+took, result.Error.Message
		} else if result.Bytes != nil {
			detail = "bytes"
		}
	case opSleep:
		event, detail = "sleep", (time.Duration(args.Ms) * time.Millisecond).String()
	case "op_timer_fired":
		event, detail = "woke"+took, fmt.Sprintf("from #%d", entry.Ref)
	case opWait:
		event, detail = "wait for a human", fmt.Sprintf("%s (%s)", shorten(args.Title), result.TaskID)
		return event, detail
	case opWaitResolve:
		event, detail = "human answered"+took, result.Action
		if result.ResolvedBy != "" {
			detail += " by " + result.ResolvedBy
		}
	case "op_now":
		event, detail = "read the time", string(entry.Result)
	case "op_wait_for":
		event, detail = "wait for a signal", entry.Name
	case "op_signal":
		event, detail = fmt.Sprintf("signal %q came%s", entry.Name, took), string(entry.Result)
	case "op_signal_timeout":
		event, detail = "no signal came"+took, entry.Name
	case opChild:
		event, detail = fmt.Sprintf("child %q began", entry.Name), result.ID
	case opChildComplete:
		event, detail = fmt.Sprintf("child %q completed%s", entry.Name, took), string(entry.Result)
		if entry.IsError {
			event, detail = fmt.Sprintf("child %q failed%s", entry.Name, took), result.Message
		}
	case opCancel:
		event = "cancelled"
	default:
		event, detail = cmp.Or(fileVerbs[entry.Op], entry.Op), cmp.Or(entry.Name, "/")
		if entry.IsError {
			event, detail = event+" failed", result.Message
		}
	}
	return shorten(event), shorten(detail)
}

func shorten(text string) string {
	if len(text) <= maxDetail {
		return text
	}
	return strings.ToValidUTF8(text[:maxDetail], "") + "…"
}
