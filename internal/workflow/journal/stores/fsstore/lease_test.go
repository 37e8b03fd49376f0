package fsstore

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/renameio/v2"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

func TestALeaseRemovesTheDraftOfAKilledSave(t *testing.T) {
	dir := t.TempDir()
	store, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	if err := store.Create(t.Context(), journal.Invocation{ID: "a"}); err != nil {
		t.Fatal(err)
	}
	// This is the draft that atomicfile.Write makes, left as a kill would leave it.
	folder := filepath.Join(dir, "invocations", "a")
	draft, err := renameio.NewPendingFile(filepath.Join(folder, recordFile), renameio.WithTempDir(folder))
	if err != nil {
		t.Fatal(err)
	}
	draft.File.Close()

	lease, err := store.Acquire(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	defer lease.Release()
	left, err := fs.Glob(os.DirFS(folder), "*")
	if err != nil || !slices.Equal(left, []string{recordFile, journalFile}) {
		t.Errorf("the folder holds %q, %v", left, err)
	}
}
