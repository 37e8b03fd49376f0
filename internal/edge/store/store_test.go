package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/atomicfile"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openFolder(t *testing.T, dir string) *Folder {
	t.Helper()
	f, err := OpenFolder(dir)
	must(t, err)
	return f
}

func openPostgres(t *testing.T, url string) *Postgres {
	t.Helper()
	p, err := OpenPostgres(t.Context(), url)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

func upload(content string) Change {
	bundle := []byte(content)
	return Change{Bundle: bundle, Edit: func(r *Record) error {
		r.Add(Version{SHA256: Digest(bundle), Bytes: len(bundle), DeployedAt: time.Now()})
		return nil
	}}
}

func add(t *testing.T, s Store, name, content string) *Record {
	t.Helper()
	r, err := s.Change(t.Context(), name, upload(content))
	must(t, err)
	return r
}

func read(t *testing.T, s Store, name string) Entry {
	t.Helper()
	entries, err := s.Read(t.Context(), name)
	must(t, err)
	return entries[name]
}

func hasBundle(t *testing.T, s Store, name, content string) bool {
	t.Helper()
	got, err := s.Bundle(t.Context(), name, &Version{SHA256: Digest([]byte(content))})
	if !errors.Is(err, ErrNoBundle) {
		must(t, err)
	}
	return string(got) == content
}

// Each behaviour gets two handles of one store, as two gateways have.
var behaviours = map[string]func(t *testing.T, a, b Store){
	"the last ten versions are kept, and no other bundle": func(t *testing.T, a, b Store) {
		for n := 1; n <= 12; n++ {
			add(t, a, "f", fmt.Sprint("bundle ", n))
		}
		r := read(t, b, "f").Record
		if r.Serving != 12 || len(r.Versions) != 10 || r.Versions[0].Number != 3 || r.Previous().Number != 11 {
			t.Errorf("the record is %+v", r)
		}
		for n := 1; n <= 12; n++ {
			if kept := hasBundle(t, b, "f", fmt.Sprint("bundle ", n)); kept != (n > 2) {
				t.Errorf("bundle %d: kept is %t", n, kept)
			}
		}
		must(t, b.Remove(t.Context(), "f"))
		if read(t, a, "f") != (Entry{}) || hasBundle(t, a, "f", "bundle 12") {
			t.Error("something is left of a removed function")
		}
	},
	"a bundle stays while any version has it": func(t *testing.T, a, _ Store) {
		add(t, a, "other", "same")
		for range 11 {
			add(t, a, "f", "same")
		}
		must(t, a.Remove(t.Context(), "other"))
		if !hasBundle(t, a, "f", "same") {
			t.Error("it is gone")
		}
	},
	"a change that is not approved leaves nothing": func(t *testing.T, a, _ Store) {
		before := add(t, a, "f", "good")
		refusal := errors.New("it does not load")
		change := upload("bad")
		change.Approve = func() error { return refusal }
		_, err := a.Change(t.Context(), "f", change)
		if !errors.Is(err, refusal) || read(t, a, "f").Record.Revision != before.Revision {
			t.Errorf("the change gave %v", err)
		}
		if hasBundle(t, a, "f", "bad") || !hasBundle(t, a, "f", "good") {
			t.Error("the bundles have changed")
		}
	},
	"no change is lost to one at the same time": func(t *testing.T, a, b Store) {
		var group sync.WaitGroup
		for n, s := range slices.Repeat([]Store{a, b}, 5) {
			group.Go(func() {
				if _, err := s.Change(t.Context(), "f", upload(fmt.Sprint(n))); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		for n := range 10 {
			if !hasBundle(t, a, "f", fmt.Sprint(n)) || read(t, a, "f").Record.Find(n+1) == nil {
				t.Errorf("upload %d is lost", n)
			}
		}
	},
	"each change shows in the stamps": func(t *testing.T, a, b Store) {
		last, err := b.Stamps(t.Context())
		must(t, err)
		for i, change := range []func(){
			func() { add(t, a, "f", "one") },
			func() { add(t, a, "f", "two") },
			func() { must(t, a.SaveRouting(t.Context(), []byte("table"))) },
			func() { must(t, a.Remove(t.Context(), "f")) },
		} {
			change()
			stamps, err := b.Stamps(t.Context())
			must(t, err)
			if reflect.DeepEqual(stamps, last) {
				t.Errorf("change %d does not show", i)
			}
			last = stamps
		}
		table, _, err := b.Routing(t.Context())
		if string(table) != "table" || err != nil || len(last.Functions) != 0 {
			t.Errorf("the table is %q, %v; the stamps are %v", table, err, last)
		}
	},
	"revoked grants add up, and outlast the function": func(t *testing.T, a, b Store) {
		must(t, a.Revoke(t.Context(), "f", []string{"B", "A"}))
		must(t, b.Revoke(t.Context(), "f", []string{"B", "C"}))
		must(t, a.Remove(t.Context(), "f"))
		variables, _, err := a.Revoked(t.Context(), "f")
		if err != nil || !slices.Equal(variables, []string{"A", "B", "C"}) {
			t.Errorf("got %q, %v", variables, err)
		}
	},
	"a tick is claimed once": func(t *testing.T, a, b Store) {
		noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
		claims := func(line string, at time.Time) int64 {
			var won atomic.Int64
			var group sync.WaitGroup
			for _, s := range []Store{a, b, a, b} {
				group.Go(func() {
					claimed, err := s.ClaimTick(t.Context(), "f", line, at)
					if err != nil {
						t.Error(err)
					} else if claimed {
						won.Add(1)
					}
				})
			}
			group.Wait()
			return won.Load()
		}
		next := noon.Add(time.Minute)
		got := []int64{claims("a", noon), claims("b", noon), claims("a", next), claims("a", noon)}
		if !slices.Equal(got, []int64{1, 1, 1, 0}) {
			t.Errorf("the claims that won: %v", got)
		}
	},
}

func TestTheEmbeddedStore(t *testing.T) {
	for name, behaviour := range behaviours {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			behaviour(t, openFolder(t, dir), openFolder(t, dir))
		})
	}
}

func TestThePostgresStore(t *testing.T) {
	server := journaltest.StartPostgres(t)
	for name, behaviour := range behaviours {
		t.Run(name, func(t *testing.T) {
			url := server.NewDatabase(t)
			behaviour(t, openPostgres(t, url), openPostgres(t, journaltest.StartPooler(t, url, "")))
		})
	}
	t.Run("a newer schema is refused", func(t *testing.T) {
		url := server.NewDatabase(t)
		openPostgres(t, url)
		journaltest.Exec(t, url, "UPDATE gateway.state SET version = 2")
		if _, err := OpenPostgres(t.Context(), url); !errors.Is(err, ErrNewer) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAMigrationThatFailsLeavesTheRecordForTheNext(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../gateway/testdata/store-v1")))
	f := openFolder(t, dir)
	original, err := os.ReadFile(f.recordPath("kept"))
	must(t, err)

	obstacle := f.path("bundles", "kept")
	must(t, os.WriteFile(obstacle, nil, 0o600))
	if read(t, f, "kept").Err == nil {
		t.Fatal("it was migrated with no place for its bundle")
	}
	if _, err := f.Change(t.Context(), "kept", upload("new")); err == nil {
		t.Error("it was taken for a damaged record, and replaced")
	}
	if left, _ := os.ReadFile(f.recordPath("kept")); !slices.Equal(left, original) {
		t.Fatalf("the record became %s", left)
	}

	must(t, os.Remove(obstacle))
	must(t, read(t, f, "kept").Err)
	var first firstRecord
	must(t, json.Unmarshal(original, &first))
	r := f.read("kept").Record
	v := r.Find(r.Serving)
	got := firstRecord{v.Manifest, v.Profile, r.Pool, r.CreatedAt, r.UpdatedAt, v.Signature, nil}
	got.Bundle, err = f.Bundle(t.Context(), "kept", v)
	if err != nil || !reflect.DeepEqual(got, first) {
		t.Errorf("migrated to %+v, %v; want %+v", got, err, first)
	}
}

func TestOpeningTheStoreRemovesOnlyOldLeftovers(t *testing.T) {
	f := openFolder(t, t.TempDir())
	add(t, f, "f12345678901", "needed")
	add(t, f, "killed", "orphan")
	must(t, os.Remove(f.recordPath("killed")))
	draft := func(name string) {
		d, err := atomicfile.NewDraft(f.recordPath(name), nil, 0o600)
		must(t, err)
		t.Cleanup(d.Discard)
	}
	draft("old")
	must(t, os.WriteFile(f.path("functions", ".gitignore"), nil, 0o600))
	matching := func(pattern string) []string {
		paths, _ := filepath.Glob(f.path(pattern))
		return paths
	}
	longAgo := time.Now().Add(-2 * leftoverLifetime)
	for _, path := range matching("*/*") {
		must(t, os.Chtimes(path, longAgo, longAgo))
	}
	draft("fresh")

	openFolder(t, f.dir)
	kept := slices.Concat(matching("bundles/f1*"), matching("*/.fresh*"), matching("*/.git*"), matching("*/f1*.json"))
	if left := matching("*/*"); len(left) != 4 || !slices.Equal(left, kept) {
		t.Errorf("%q are left, want %q", left, kept)
	}
}
