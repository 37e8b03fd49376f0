package stores_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

var epoch = time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC)

// opener opens the same store again, as another process would.
type opener func() journal.Store

// TestConformance holds every kind of store to the promises of journal.Store.
func TestConformance(t *testing.T) {
	behaviours := []struct {
		name string
		test func(*testing.T, opener)
	}{
		{"keeps records and entries exactly", keepsData},
		{"refuses unknown, taken and unsafe ids", refusesIDs},
		{"leases to one holder at a time", leasesToOne},
		{"racing runners never both append", racingRunners},
		{"readers see whole commits", wholeCommits},
		{"finds what is due", findsDue},
		{"deletes", deletes},
		{"lists by status in pages", listsInPages},
		{"is due while it has unseen messages", isDueWithMessages},
		{"keeps every message of racing posters, and each key once", racingPosters},
		{"refuses signals when full, but not a cancel", fillsInbox},
		{"keeps definitions", keepsDefinitions},
		{"commits many invocations at once", commitsTogether},
	}
	for _, kind := range journaltest.Kinds {
		t.Run(kind, func(t *testing.T) {
			newStore := journaltest.Factory(t, kind)
			for _, behaviour := range behaviours {
				t.Run(behaviour.name, func(t *testing.T) {
					options := newStore(t)
					behaviour.test(t, func() journal.Store { return journaltest.Open(t, options) })
				})
			}
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

func invocation(id string) journal.Invocation {
	return journal.Invocation{
		ID:        id,
		File:      "/flows/main.ts",
		StartedAt: epoch,
		State:     journal.State{Status: journal.StatusPending, UpdatedAt: epoch},
	}
}

func start(t testing.TB, store journal.Store, id string) journal.Lease {
	t.Helper()
	must(t, store.Create(t.Context(), invocation(id)))
	return acquire(t, store, id)
}

func acquire(t testing.TB, store journal.Store, id string) journal.Lease {
	t.Helper()
	lease, err := store.Acquire(t.Context(), id)
	must(t, err)
	t.Cleanup(lease.Release)
	return lease
}

func numbered(first, count int) (entries []journal.Entry) {
	for n := range count {
		entries = append(
			entries,
			journal.Entry{Op: "op_read_file", Name: "count.txt", Result: fmt.Appendf(nil, `"%d"`, first+n)},
		)
	}
	return entries
}

func wantEntries(t *testing.T, store journal.Store, id string, want []journal.Entry) {
	t.Helper()
	got, err := store.Entries(t.Context(), id)
	must(t, err)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %d entries, %.300s; want %d, %.300s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func keepsData(t *testing.T, open opener) {
	lease := start(t, open(), "a")
	entries := []journal.Entry{
		{Op: "op_step_begin", Name: "'; DROP TABLE x; --\n\x00é", Result: json.RawMessage(`null`), At: 5},
		{
			Op:     "op_write_file",
			Within: 1,
			Result: json.RawMessage(`null`),
			Args:   json.RawMessage(`"` + strings.Repeat("x", 6<<20) + `"`),
		},
		{Op: "op_step_complete", Ref: 1, IsError: true, Result: json.RawMessage(`{"z":"\u0000\ud800<&>","a":1e+21}`)},
	}
	must(t, lease.Append(t.Context(), entries[:1]))
	must(t, lease.Append(t.Context(), nil))
	must(t, lease.Append(t.Context(), entries[1:]))
	want := fullRecord()
	want.ID = "a"
	must(t, lease.Save(t.Context(), want))
	lease.Release()

	store := open()
	wantEntries(t, store, "a", entries)
	got, err := store.Get(t.Context(), "a")
	must(t, err)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	must(t, acquire(t, store, "a").Append(t.Context(), numbered(0, 2)))
	wantEntries(t, store, "a", append(entries, numbered(0, 2)...))

	older := invocation("z")
	older.StartedAt = epoch.Add(-time.Hour)
	must(t, store.Create(t.Context(), older))
	list, err := store.List(t.Context(), journal.Query{})
	must(t, err)
	if !reflect.DeepEqual(list, []journal.Invocation{older, want}) {
		t.Errorf("listed %+v", list)
	}
}

func refusesIDs(t *testing.T, open opener) {
	store := open()
	_, err := store.Get(t.Context(), "nobody")
	wantError(t, err, journal.ErrNotFound)
	_, err = store.Entries(t.Context(), "nobody")
	wantError(t, err, journal.ErrNotFound)
	_, err = store.Acquire(t.Context(), "nobody")
	wantError(t, err, journal.ErrNotFound)

	lease := start(t, store, "a")
	must(t, lease.Append(t.Context(), numbered(0, 1)))
	wantError(t, store.Create(t.Context(), invocation("a")), journal.ErrExists)
	lease.Release()
	wantError(t, store.Create(t.Context(), invocation("a")), journal.ErrExists)
	wantEntries(t, store, "a", numbered(0, 1))
	must(t, store.Create(t.Context(), invocation("A")))

	for _, id := range []string{"", ".", "..", "../a", "a/b", "a\n", "a\x00", "-a", strings.Repeat("a", 129)} {
		_, getErr := store.Get(t.Context(), id)
		_, acquireErr := store.Acquire(t.Context(), id)
		for _, err := range []error{store.Create(t.Context(), invocation(id)), getErr, acquireErr} {
			if err == nil || !strings.Contains(err.Error(), "is not valid") {
				t.Errorf("id %q: %v", id, err)
			}
		}
	}
}

func leasesToOne(t *testing.T, open opener) {
	one, other := open(), open()
	first := start(t, one, "a")
	for _, store := range []journal.Store{one, other} {
		_, err := store.Acquire(t.Context(), "a")
		wantError(t, err, journal.ErrBusy)
	}
	start(t, other, "b")
	must(t, first.Append(t.Context(), numbered(0, 1)))
	first.Release()

	second := acquire(t, other, "a")
	if first.Append(t.Context(), numbered(9, 1)) == nil || first.Save(t.Context(), invocation("a")) == nil {
		t.Error("a released lease could write")
	}
	must(t, second.Append(t.Context(), numbered(1, 1)))
	wantEntries(t, one, "a", numbered(0, 2))
}

func racingRunners(t *testing.T, open opener) {
	const runners, turns = 4, 10
	var group sync.WaitGroup
	var created atomic.Int32
	for range runners {
		group.Go(func() {
			store := open()
			if store.Create(t.Context(), invocation("a")) == nil {
				created.Add(1)
			}
			for done := 0; done < turns; {
				lease, err := store.Acquire(t.Context(), "a")
				if errors.Is(err, journal.ErrBusy) {
					time.Sleep(time.Millisecond)
					continue
				}
				if err == nil {
					entries, readErr := store.Entries(t.Context(), "a")
					err = errors.Join(readErr, lease.Append(t.Context(), numbered(len(entries), 1)))
					lease.Release()
				}
				if err != nil {
					t.Error(err)
					return
				}
				done++
			}
		})
	}
	group.Wait()
	if created.Load() != 1 {
		t.Errorf("%d runners created the invocation", created.Load())
	}
	wantEntries(t, open(), "a", numbered(0, runners*turns))
}

func wholeCommits(t *testing.T, open opener) {
	const size, commits = 300, 10
	lease := start(t, open(), "a")
	reader := open()
	written := make(chan error, 1)
	go func() {
		var err error
		for n := range commits {
			err = errors.Join(err, lease.Append(t.Context(), numbered(n*size, size)))
		}
		written <- err
	}()
	for len(written) == 0 {
		entries, err := reader.Entries(t.Context(), "a")
		if err != nil || len(entries)%size != 0 {
			t.Errorf("read %d entries, %v", len(entries), err)
		}
	}
	must(t, <-written)
	wantEntries(t, reader, "a", numbered(0, size*commits))
}

func findsDue(t *testing.T, open opener) {
	store := open()
	queued := func(id, workflow string, dueAt time.Time) journal.Invocation {
		record := invocation(id)
		record.Workflow = workflow
		record.DueAt = dueAt
		return record
	}
	for _, record := range []journal.Invocation{
		queued("now", "x", epoch),
		queued("overdue", "y", epoch.Add(-time.Hour)),
		queued("later", "x", epoch.Add(time.Hour)),
		queued("never", "x", time.Time{}), queued("foreign", "z", epoch),
	} {
		must(t, store.Create(t.Context(), record))
	}
	check := func(workflows []string, want ...string) {
		t.Helper()
		got, err := store.Due(t.Context(), workflows, epoch)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("due: %v, %v; want %v", got, err, want)
		}
	}
	check([]string{"x", "y"}, "overdue", "now")
	check(nil)
	for _, record := range []journal.Invocation{queued("now", "x", time.Time{}), queued("never", "x", epoch)} {
		lease := acquire(t, store, record.ID)
		must(t, lease.Save(t.Context(), record))
		lease.Release()
	}
	check([]string{"x"}, "never")
}

func deletes(t *testing.T, open opener) {
	store := open()
	lease := start(t, store, "a")
	must(t, lease.Append(t.Context(), numbered(0, 3)))
	must(t, lease.Delete(t.Context()))
	lease.Release()
	list, err := store.List(t.Context(), journal.Query{})
	if err != nil || len(list) != 0 {
		t.Errorf("listed %v, %v", list, err)
	}
	must(t, start(t, store, "a").Append(t.Context(), numbered(7, 1)))
	wantEntries(t, store, "a", numbered(7, 1))
}
