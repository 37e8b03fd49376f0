package stores_test

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/stores"
)

// fullRecord is what the fixtures in testdata/v1 hold, with numbered(0, 3) in two commits.
func fullRecord() journal.Invocation {
	comment := "fine"
	return journal.Invocation{
		ID:        "fixture",
		Workflow:  "orders",
		File:      "/flows/orders/main.ts",
		StartedAt: epoch,
		Seed:      [4]uint32{1, 2, 3, 1<<32 - 1},
		State: journal.State{
			Status:     journal.StatusWaitingHuman,
			UpdatedAt:  epoch,
			WakeAt:     epoch.Add(time.Hour),
			DueAt:      epoch,
			GivenInput: json.RawMessage(`{}`),
			Input:      json.RawMessage(`{"berths":1}`),
			Result:     json.RawMessage(`[1]`),
			Error:      &journal.Failure{Code: "exception", Message: "no", Stack: "Error: no", Step: "pay"},
			Waits: []journal.Wait{
				{TaskID: "task-1", Ordinal: 1, Request: json.RawMessage(`{"title":"Ship?"}`), Answer: &journal.Answer{
					Action: "approved", Payload: json.RawMessage(`null`), Comment: &comment, ResolvedAt: epoch,
				}},
			},
		},
	}
}

func fixture(t *testing.T, kind string) stores.Options {
	options := journaltest.Options(t, kind)
	if kind == "postgres" {
		journaltest.Exec(t, options.URL, string(read(t, "../testdata/v1/postgres.sql")))
	} else {
		must(t, os.CopyFS(options.Dir, os.DirFS("../testdata/v1/"+kind)))
	}
	return options
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func TestOpensVersion1AndRefusesNewer(t *testing.T) {
	for _, kind := range journaltest.Kinds {
		t.Run(kind, func(t *testing.T) {
			options := fixture(t, kind)
			store := journaltest.Open(t, options)
			got, err := store.Get(t.Context(), "fixture")
			if err != nil || !reflect.DeepEqual(got, fullRecord()) {
				t.Errorf("got %+v, %v", got, err)
			}
			due, err := store.Due(t.Context(), []string{"orders"}, epoch)
			if err != nil || len(due) != 1 {
				t.Errorf("due: %v, %v", due, err)
			}
			waiting := journal.Query{Status: journal.StatusWaitingHuman, After: journal.Cursor{StartedAt: 1, ID: "a"}}
			wantListed(t, store, waiting, "fixture")
			must(t, store.Post(t.Context(), "fixture", signal("go")))
			lease := acquire(t, store, "fixture")
			must(t, lease.Append(t.Context(), numbered(3, 1)))
			lease.Release()
			wantEntries(t, store, "fixture", numbered(0, 4))

			switch kind {
			case "fs":
				path := filepath.Join(options.Dir, "invocations/fixture/invocation.json")
				must(t, os.WriteFile(path, []byte(`{"version":3,"status":{}}`), 0o600))
				_, err := store.Acquire(t.Context(), "fixture")
				wantError(t, err, journal.ErrNewer)
				wantError(t, store.Create(t.Context(), invocation("fixture")), journal.ErrExists)
				list, err := store.List(t.Context(), journal.Query{})
				if err != nil || len(list) != 1 || list[0].Status != journal.StatusDamaged {
					t.Errorf("listed %+v, %v", list, err)
				}
				return
			case "sqlite":
				t.Chdir(options.Dir)
				db, err := sql.Open("sqlite", "workflows.db")
				must(t, err)
				_, err = db.Exec(`UPDATE workflow_format SET version = 3`)
				must(t, errors.Join(err, db.Close()))
			default:
				journaltest.Exec(t, options.URL, `UPDATE tide.workflow_format SET version = 3`)
			}
			_, err = stores.Open(t.Context(), options)
			wantError(t, err, journal.ErrNewer)
		})
	}
}

func TestFSSurvivesATornLastWrite(t *testing.T) {
	options := fixture(t, "fs")
	store := journaltest.Open(t, options)
	path := filepath.Join(options.Dir, "invocations/fixture/journal.log")
	whole := read(t, path)
	firstLine := bytes.IndexByte(whole, '\n') + 1
	holed := bytes.Clone(whole)
	clear(holed[firstLine+20 : firstLine+40])
	torn := [][]byte{holed, append(bytes.Clone(whole[:firstLine]), make([]byte, 4096)...)}
	for length := firstLine; length < len(whole); length++ {
		torn = append(torn, whole[:length])
	}
	for i, text := range torn {
		must(t, os.WriteFile(path, text, 0o600))
		wantEntries(t, store, "fixture", numbered(0, 1))
		if i < 2 || i%40 == 0 {
			lease := acquire(t, store, "fixture")
			must(t, lease.Append(t.Context(), numbered(1, 2)))
			lease.Release()
			if got := read(t, path); !bytes.Equal(got, whole) {
				t.Fatalf("appending after %q gave %q", text, got)
			}
		}
	}
}

func TestSQLiteSurvivesATornLastWrite(t *testing.T) {
	options := journaltest.Options(t, "sqlite")
	lease := start(t, journaltest.Open(t, options), "a")
	must(t, lease.Append(t.Context(), numbered(0, 1)))
	must(t, lease.Append(t.Context(), numbered(1, 500)))

	crashed := stores.Options{Kind: "sqlite", Dir: t.TempDir()}
	log := read(t, filepath.Join(options.Dir, "workflows.db-wal"))
	must(t, os.WriteFile(filepath.Join(crashed.Dir, "workflows.db-wal"), log[:len(log)-100], 0o600))
	must(
		t,
		os.WriteFile(
			filepath.Join(crashed.Dir, "workflows.db"),
			read(t, filepath.Join(options.Dir, "workflows.db")),
			0o600,
		),
	)
	store := journaltest.Open(t, crashed)
	must(t, acquire(t, store, "a").Append(t.Context(), numbered(1, 1)))
	wantEntries(t, store, "a", numbered(0, 2))
}

func TestFSLeavesDamageAlone(t *testing.T) {
	options := fixture(t, "fs")
	store := journaltest.Open(t, options)
	path := filepath.Join(options.Dir, "invocations/fixture/journal.log")
	whole := string(read(t, path))
	first, second, _ := strings.Cut(whole, "\n")
	for _, text := range []string{strings.Replace(whole, "count", "mount", 1), second, first + "\n" + whole} {
		must(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := store.Entries(t.Context(), "fixture")
		wantError(t, err, journal.ErrDamaged)
		lease := acquire(t, store, "fixture")
		wantError(t, lease.Append(t.Context(), numbered(0, 1)), journal.ErrDamaged)
		lease.Release()
		if string(read(t, path)) != text {
			t.Error("a damaged journal was changed")
		}
	}
	must(t, os.WriteFile(path, []byte(strings.ReplaceAll(whole, "\n", "\r\n")), 0o600))
	wantEntries(t, store, "fixture", numbered(0, 3))
}
