package workflow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

var (
	// ErrNotWaiting means that an invocation has no such human wait to answer.
	ErrNotWaiting = errors.New("is not waiting for a human")
	// ErrWhichWait means that an answer must name its task.
	ErrWhichWait = errors.New("is waiting for several human tasks")
)

// Answer answers a human wait that is open, for the next run to journal, and returns its task's id.
// With only one wait open, taskID may be empty.
func (c *Claim) Answer(ctx context.Context, taskID string, answer journal.Answer) (string, error) {
	if err := c.load(ctx); err != nil {
		return "", err
	}
	wait, err := findWait(c.Record, taskID)
	if err != nil {
		return "", err
	}
	answer.ResolvedAt = now()
	wait.Answer = &answer
	return wait.TaskID, nil
}

// OpenWaits returns the human waits that can be answered.
func OpenWaits(state journal.State) []journal.Wait {
	return slices.DeleteFunc(slices.Clone(state.Waits), isAnswered)
}

func findWait(record journal.Invocation, taskID string) (*journal.Wait, error) {
	var found *journal.Wait
	var ids []string
	for i, wait := range record.Waits {
		if wait.Answer == nil && (taskID == "" || slices.Contains(namesOf(wait), taskID)) {
			found = &record.Waits[i]
			ids = append(ids, wait.TaskID)
		}
	}
	switch {
	case len(ids) > 1:
		return nil, fmt.Errorf("invocation %s %w; name one of %s", record.ID, ErrWhichWait, strings.Join(ids, ", "))
	case found != nil:
		return found, nil
	case taskID != "":
		return nil, fmt.Errorf("invocation %s %w on task %.200q", record.ID, ErrNotWaiting, taskID)
	default:
		return nil, fmt.Errorf("invocation %s %w; its status is %s", record.ID, ErrNotWaiting, record.Status)
	}
}

// namesOf returns what an answer may call a wait: its task's id, and the name and the title in its request.
func namesOf(wait journal.Wait) []string {
	var request map[string]any
	_ = json.Unmarshal(wait.Request, &request) // a malformed one has no names
	names := []string{wait.TaskID}
	for _, key := range []string{"name", "title"} {
		if name, ok := request[key].(string); ok {
			names = append(names, name)
		}
	}
	return names
}

// applyAnswers notes the answers among messages that are for the open waits.
func applyAnswers(state *journal.State, messages []journal.Message) {
	for _, message := range messages {
		isForIt := func(wait journal.Wait) bool { return wait.Answer == nil && wait.TaskID == message.Name }
		if i := slices.IndexFunc(state.Waits, isForIt); i >= 0 && message.Kind == journal.KindAnswer {
			_ = json.Unmarshal(message.Value, &state.Waits[i].Answer) // PostAnswer wrote it
		}
	}
}

// keepAnswers adds to the open waits the answers that were accepted but that the run did not get to.
func keepAnswers(open, before []journal.Wait) []journal.Wait {
	for _, answered := range before {
		if answered.Answer != nil {
			open = append(withoutTask(open, answered.TaskID), answered)
		}
	}
	return open
}

func withoutTask(waits []journal.Wait, taskID string) []journal.Wait {
	return slices.DeleteFunc(waits, func(wait journal.Wait) bool { return wait.TaskID == taskID })
}

func isAnswered(wait journal.Wait) bool { return wait.Answer != nil }
