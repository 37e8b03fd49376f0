package stores_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores"
)

func TestPostgresWorksThroughASessionPooler(t *testing.T) {
	for name, settings := range map[string]string{
		"as it comes":            "",
		"that drops search_path": "ignore_startup_parameters = search_path",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			direct := journaltest.Options(t, "postgres")
			pooled := stores.Options{Kind: "postgres", URL: journaltest.StartPooler(t, direct.URL, settings)}
			lease := start(t, journaltest.Open(t, pooled), "a")
			must(t, lease.Append(t.Context(), numbered(0, 2)))

			second := journaltest.Open(t, pooled)
			if _, err := second.Acquire(t.Context(), "a"); !errors.Is(err, journal.ErrBusy) {
				t.Errorf("a second lease: %v", err)
			}
			wantEntries(t, second, "a", numbered(0, 2))
			wantEntries(t, journaltest.Open(t, direct), "a", numbered(0, 2))
		})
	}
}

func TestPostgresCallsEndWhenAConnectionGoesMute(t *testing.T) {
	t.Parallel()
	server := journaltest.StartPostgres(t)
	type call func(context.Context, journal.Store, journal.Lease) error
	calls := map[string]call{
		"Create": func(ctx context.Context, store journal.Store, _ journal.Lease) error {
			return store.Create(ctx, journal.Invocation{ID: "b"})
		},
		"List": func(ctx context.Context, store journal.Store, _ journal.Lease) error {
			_, err := store.List(ctx, journal.Query{})
			return err
		},
		"Entries": func(ctx context.Context, store journal.Store, _ journal.Lease) error {
			_, err := store.Entries(ctx, "a")
			return err
		},
		"Due": func(ctx context.Context, store journal.Store, _ journal.Lease) error {
			_, err := store.Due(ctx, []string{"orders"}, epoch)
			return err
		},
		"Acquire": func(ctx context.Context, store journal.Store, _ journal.Lease) error {
			_, err := store.Acquire(ctx, "a")
			return err
		},
		"Append": func(ctx context.Context, _ journal.Store, lease journal.Lease) error {
			return lease.Append(ctx, numbered(0, 1))
		},
	}
	database := server.NewDatabase(t)
	relay := journaltest.StartRelay(t, database)
	options := stores.Options{Kind: "postgres", URL: relay.URL, LeaseTimeout: 3 * time.Second}
	must(t, journaltest.Open(t, options).Create(t.Context(), journal.Invocation{ID: "a"}))

	// Each call has a store of its own, so that one muting serves them all.
	stores := map[string]journal.Store{}
	leases := map[string]journal.Lease{}
	for name := range calls {
		stores[name] = journaltest.Open(t, options)
		leases[name] = start(t, stores[name], name)
	}
	relay.Mute()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var group sync.WaitGroup
	for name, call := range calls {
		group.Go(func() {
			err := call(ctx, stores[name], leases[name])
			if err == nil || ctx.Err() != nil {
				t.Errorf("%s did not fail by itself: %v", name, err)
			}
			select {
			case <-leases[name].Lost():
			case <-ctx.Done():
				t.Errorf("%s: the loss of the lease went unnoticed", name)
			}
			if _, err := stores[name].Get(ctx, "a"); err != nil {
				t.Errorf("after %s: %v", name, err)
			}
		})
	}
	group.Wait()
}
