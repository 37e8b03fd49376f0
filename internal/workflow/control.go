package workflow

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/host/plainjson"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// What anyone may do to an invocation with no lease, and so while it runs elsewhere.

const maxNameLength = 4096

var (
	// ErrEnded means that an invocation takes no more messages.
	ErrEnded = errors.New("has ended")
	// ErrBadName means that a signal or a wait cannot have the name.
	ErrBadName = fmt.Errorf("a name must be 1 to %d characters of UTF-8", maxNameLength)
)

// Inspect returns a record as its next run will find it: with the answers that have come, and pending if it is due.
func Inspect(ctx context.Context, store journal.Store, id string) (journal.Invocation, error) {
	record, err := store.Get(ctx, id)
	if err != nil || !record.Status.Waits() && len(record.Waits) == 0 {
		return record, err
	}
	unseen, err := store.Messages(ctx, id, record.Seen)
	applyAnswers(&record.State, unseen)
	if record.Status.Waits() && slices.ContainsFunc(unseen, func(m journal.Message) bool { return wakes(m, record) }) {
		record.Status = journal.StatusPending
	}
	return record, err
}

// wakes reports whether a message is one that a suspended invocation acts on, rather than keeps for later.
func wakes(message journal.Message, record journal.Invocation) bool {
	switch message.Kind {
	case journal.KindSignal:
		return slices.Contains(record.Signals, message.Name)
	case journal.KindAnswer:
		return slices.ContainsFunc(record.Waits, func(wait journal.Wait) bool { return wait.TaskID == message.Name })
	}
	return true
}

// ParseQuery reads what a user asks to have listed. Each text may be empty.
func ParseQuery(status, workflow, cursor string, limit int) (query journal.Query, err error) {
	query = journal.Query{Workflow: workflow, Limit: limit}
	if workflow != "" && (checkName(workflow) != nil || strings.ContainsRune(workflow, 0)) {
		return query, ErrBadName
	}
	if status != "" {
		query.Status, err = journal.ParseStatus(status)
	}
	if cursor != "" && err == nil {
		query.After, err = journal.ParseCursor(cursor)
	}
	return query, err
}

// Page lists invocations, and returns the cursor of the next page if there is one.
func Page(ctx context.Context, store journal.Store, query journal.Query) ([]journal.Invocation, string, error) {
	limit := query.Limit
	if limit > 0 {
		query.Limit++
	}
	records, err := store.List(ctx, query)
	if limit == 0 || len(records) <= limit {
		return records, "", err
	}
	return records[:limit], journal.CursorOf(records[limit-1]).String(), err
}

func checkOpen(ctx context.Context, store journal.Store, id string) error {
	record, err := store.Get(ctx, id)
	if err == nil && record.Status.Ended() {
		return fmt.Errorf("invocation %s %w; its status is %s", id, ErrEnded, record.Status)
	}
	return err
}

func checkName(name string) error {
	if name == "" || !utf8.ValidString(name) || utf8.RuneCountInString(name) > maxNameLength {
		return ErrBadName
	}
	return nil
}

// Signal sends an event, which is kept until a waitFor of its name takes it. With no payload, it has {}.
func Signal(ctx context.Context, store journal.Store, id, name string, payload json.RawMessage) error {
	if err := checkName(name); err != nil {
		return err
	}
	if err := checkOpen(ctx, store, id); err != nil {
		return err
	}
	if payload == nil {
		payload = json.RawMessage(`{}`)
	}
	return store.Post(ctx, id, journal.Message{Kind: journal.KindSignal, Name: name, Value: payload, At: now()})
}

// Cancel asks an invocation to end. With force it runs no more code, not even its finally blocks.
func Cancel(ctx context.Context, store journal.Store, id string, force bool) error {
	if err := checkOpen(ctx, store, id); err != nil {
		return err
	}
	kind := journal.KindCancel
	if force {
		kind = journal.KindStop
	}
	if err := store.Post(ctx, id, cancelMessage(kind)); !errors.Is(err, journal.ErrExists) {
		return err
	}
	return nil
}

func cancelMessage(kind journal.MessageKind) journal.Message {
	return journal.Message{Kind: kind, At: now(), Key: string(kind)}
}

// PostAnswer answers a human wait. One that is named may be yet to begin, and the answer is then kept for it.
// With no name, exactly one wait must be open.
func PostAnswer(ctx context.Context, store journal.Store, id, name string, answer journal.Answer) error {
	record, err := Inspect(ctx, store, id)
	if err != nil {
		return err
	}
	if isFinal(record.Status) {
		return fmt.Errorf("invocation %s %w; its status is %s", id, ErrNotWaiting, record.Status)
	}
	addressee, err := addresseeOf(ctx, store, record, name)
	if err != nil {
		return err
	}
	answer.ResolvedAt = now()
	value, err := plainjson.Marshal(answer)
	if err != nil {
		return err
	}
	message := journal.Message{Kind: journal.KindAnswer, Name: addressee, Value: value, At: answer.ResolvedAt}
	message.Key = fmt.Sprintf("answer %x", sha256.Sum256([]byte(addressee)))
	err = store.Post(ctx, id, message)
	if errors.Is(err, journal.ErrExists) {
		return fmt.Errorf("invocation %s %w on %.200q, which has been answered", id, ErrNotWaiting, addressee)
	}
	return err
}

// addresseeOf returns the task's id of the wait that an answer is for, or the name of one that has not begun.
func addresseeOf(ctx context.Context, store journal.Store, record journal.Invocation, name string) (string, error) {
	wait, err := findWait(record, name)
	if err == nil {
		return wait.TaskID, nil
	}
	if !errors.Is(err, ErrNotWaiting) || record.Status.Ended() {
		return "", err
	}
	// While the invocation runs, only its journal tells which waits have begun.
	entries, readErr := store.Entries(ctx, record.ID)
	if readErr != nil {
		return "", readErr
	}
	prefix := "task-" + digestOf(record)[:16] + "-"
	begun := waitsIn(entries, record.Waits, prefix)
	record.Waits = begun
	wait, err = findWait(record, name)
	if err == nil {
		return wait.TaskID, nil
	}
	isUsed := slices.ContainsFunc(begun, func(wait journal.Wait) bool { return slices.Contains(namesOf(wait), name) })
	if isUsed || checkName(name) != nil {
		return "", err
	}
	ordinal, _ := strconv.Atoi(strings.TrimPrefix(name, prefix))
	if strings.HasPrefix(name, "task-") && name != prefix+strconv.Itoa(max(ordinal, 0)) { // another invocation's
		return "", err
	}
	return name, nil
}

// waitsIn returns every human wait in a journal. Those that are over, or answered in the record, have an Answer.
func waitsIn(entries []journal.Entry, recorded []journal.Wait, prefix string) (waits []journal.Wait) {
	indexes := map[string]int{}
	for _, entry := range entries {
		switch entry.Op {
		case opWait:
			taskID := prefix + strconv.Itoa(len(waits))
			indexes[taskID] = len(waits)
			waits = append(waits, journal.Wait{TaskID: taskID, Ordinal: len(waits), Request: entry.Args})
		case opWaitResolve:
			recorded = append(recorded, journal.Wait{TaskID: entry.Name, Answer: &journal.Answer{}})
		case opCancel:
			for i := range waits {
				waits[i].Answer = &journal.Answer{}
			}
		}
	}
	for _, wait := range recorded {
		if i, ok := indexes[wait.TaskID]; ok && wait.Answer != nil {
			waits[i].Answer = wait.Answer
		}
	}
	return waits
}
