package stores_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

func signal(name string) journal.Message {
	return journal.Message{Kind: journal.KindSignal, Name: name, Value: json.RawMessage(`1`), At: epoch}
}

func wantListed(t *testing.T, store journal.Store, query journal.Query, want ...string) (last journal.Cursor) {
	t.Helper()
	records, err := store.List(t.Context(), query)
	must(t, err)
	var ids []string
	for _, record := range records {
		ids = append(ids, record.ID)
		last = journal.CursorOf(record)
	}
	if !slices.Equal(ids, want) {
		t.Errorf("%+v listed %v, want %v", query, ids, want)
	}
	return last
}

func listsInPages(t *testing.T, open opener) {
	store := open()
	for i, id := range []string{"e", "d", "c", "b", "a"} {
		record := invocation(id)
		record.StartedAt = epoch.Add(time.Duration(i/2) * time.Second)
		record.Workflow = []string{"x", "y"}[i%2]
		must(t, store.Create(t.Context(), record))
		if id == "b" {
			record.Status = journal.StatusFailed
			record.Code = "abc"
			must(t, acquire(t, store, id).Save(t.Context(), record))
		}
	}
	page := journal.Query{Status: journal.StatusPending, Limit: 1}
	for _, id := range []string{"d", "e", "c", "a"} {
		page.After = wantListed(t, store, page, id)
	}
	wantListed(t, store, page)
	wantListed(t, store, journal.Query{Status: journal.StatusFailed}, "b")
	wantListed(t, store, journal.Query{Code: "abc"}, "b")
	wantListed(t, store, journal.Query{Workflow: "x"}, "e", "c", "a")
}

func isDueWithMessages(t *testing.T, open opener) {
	store := open()
	record := invocation("a")
	record.Workflow = "x"
	must(t, store.Create(t.Context(), record))
	wantError(t, store.Post(t.Context(), "nobody", signal("one")), journal.ErrNotFound)
	must(t, store.Post(t.Context(), "a", signal("one")))
	must(t, open().Post(t.Context(), "a", signal("two")))
	for seen, want := range []int{1, 1, 0} {
		lease := acquire(t, store, "a")
		record.Seen = seen
		must(t, lease.Save(t.Context(), record))
		lease.Release()
		due, err := store.Due(t.Context(), []string{"x"}, epoch)
		if err != nil || len(due) != want {
			t.Errorf("with %d seen, due: %v, %v", seen, due, err)
		}
	}
	messages, err := store.Messages(t.Context(), "a", 1)
	if err != nil || len(messages) != 1 || messages[0].Name != "two" || !messages[0].At.Equal(epoch) {
		t.Errorf("got %+v, %v", messages, err)
	}

	lease := acquire(t, store, "a")
	must(t, lease.Delete(t.Context()))
	lease.Release()
	must(t, store.Create(t.Context(), invocation("a")))
	messages, err = store.Messages(t.Context(), "a", 0)
	if err != nil || len(messages) != 0 {
		t.Errorf("a new invocation has the messages %+v, %v", messages, err)
	}
}

func racingPosters(t *testing.T, open opener) {
	const posters = 4
	start(t, open(), "a")
	var group sync.WaitGroup
	for range posters {
		store := open()
		group.Go(func() {
			once := signal("once")
			once.Key = "once"
			for _, message := range []journal.Message{signal("one"), once, signal("two")} {
				err := store.Post(t.Context(), "a", message)
				if err != nil && !errors.Is(err, journal.ErrExists) {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	messages, err := open().Messages(t.Context(), "a", 0)
	if err != nil || len(messages) != 2*posters+1 {
		t.Errorf("got %d messages, %v", len(messages), err)
	}
}

func fillsInbox(t *testing.T, open opener) {
	store := open()
	start(t, store, "a")
	large := signal("large")
	large.Value = json.RawMessage(`"` + strings.Repeat("x", 64<<20) + `"`)
	wantError(t, store.Post(t.Context(), "a", large), journal.ErrInboxFull)
	must(t, journal.Message{Kind: journal.KindCancel}.CheckRoom(1<<20, 1<<30))
	must(t, store.Post(t.Context(), "a", signal("small")))
}

func keepsDefinitions(t *testing.T, open opener) {
	store := open()
	must(t, store.Define(t.Context(), "code", "a", []byte("old")))
	must(t, store.Define(t.Context(), "code", "a", []byte("né")))
	must(t, store.Define(t.Context(), "other", "b", []byte("b")))
	value, err := open().Definition(t.Context(), "code", "a")
	if err != nil || string(value) != "né" {
		t.Errorf("got %q, %v", value, err)
	}
	times, err := store.Defined(t.Context(), "code")
	if err != nil || len(times) != 1 || times["a"].IsZero() {
		t.Errorf("got %v, %v", times, err)
	}
	must(t, store.Undefine(t.Context(), "code", "a"))
	must(t, store.Undefine(t.Context(), "code", "a"))
	for _, name := range []string{"a", "b", "../other/b"} {
		_, err = store.Definition(t.Context(), "code", name)
		wantError(t, err, journal.ErrUndefined)
	}
}

// There are more of them than PostgreSQL allows connections.
func commitsTogether(t *testing.T, open opener) {
	const invocations, commits = 120, 3
	store := open()
	var group sync.WaitGroup
	for n := range invocations {
		lease := start(t, store, fmt.Sprint(n))
		group.Go(func() {
			for commit := range commits {
				if err := lease.Append(t.Context(), numbered(n+commit, 1)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	for n := range invocations {
		wantEntries(t, store, fmt.Sprint(n), numbered(n, commits))
	}
}
