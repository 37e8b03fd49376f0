package workflow

import (
	"context"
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

// Answer answers a human wait, for the next run to journal, and returns its task's id.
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

// CheckWait returns the error that Claim.Answer would give for a record, with no need of its lease.
func CheckWait(record journal.Invocation, taskID string) error {
	_, err := findWait(record, taskID)
	return err
}

func findWait(record journal.Invocation, taskID string) (*journal.Wait, error) {
	var found *journal.Wait
	var ids []string
	for i, wait := range record.Waits {
		if wait.Answer == nil && (taskID == "" || taskID == wait.TaskID) {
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
