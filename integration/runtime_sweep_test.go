//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSweepRemovesAStagedRuntimeThatNothingUses(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.ok("ls")
	unused := filepath.Join(h.root, "runtime", "0123456789abcdef")
	succeed(t, os.Mkdir(unused, 0o755))
	succeed(t, os.WriteFile(filepath.Join(unused, "runtime.json"), []byte("{}"), 0o644))
	h.ok("sweep")
	left, _ := filepath.Glob(filepath.Join(h.root, "runtime", "*"))
	expect(t, "the number of staged runtimes", len(left), 0)
}
