package deploy

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestOpeningTheStoreRemovesOnlyOldDrafts(t *testing.T) {
	dir := t.TempDir()
	s, err := openStore(dir)
	if err != nil {
		t.Fatal(err)
	}
	draft := func(name string) {
		d, err := s.draft(name, &record{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(d.Discard)
	}
	draft("old")
	kept := []string{s.path("f12345678901"), filepath.Join(dir, "functions", ".gitignore")}
	for _, path := range kept {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	matching := func(pattern string) []string {
		paths, _ := filepath.Glob(filepath.Join(dir, "functions", pattern))
		return paths
	}
	longAgo := time.Now().Add(-2 * draftLifetime)
	for _, path := range matching("*") {
		if err := os.Chtimes(path, longAgo, longAgo); err != nil {
			t.Fatal(err)
		}
	}
	draft("fresh")

	if _, err := openStore(dir); err != nil {
		t.Fatal(err)
	}
	kept = append(kept, matching(".fresh*")...)
	slices.Sort(kept)
	left := matching("*")
	if len(left) != 3 || !slices.Equal(left, kept) {
		t.Errorf("%q are left, want %q", left, kept)
	}
}
