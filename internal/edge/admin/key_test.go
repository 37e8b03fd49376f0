package admin

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheAdminKeyIsMadeOnceAndKeptPrivate(t *testing.T) {
	dir := t.TempDir()
	key, path, err := StoredKey(dir)
	must(t, err)
	again, _, err := StoredKey(dir)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if len(key) < 32 || again != key || info.Mode().Perm() != 0o600 {
		t.Errorf("keys %q and %q, mode %v", key, again, info.Mode())
	}
	must(t, os.WriteFile(path, []byte("\n"), 0o600))
	if _, _, err := StoredKey(dir); err == nil {
		t.Error("an empty key was accepted")
	}
}

func TestGatewaysThatStartTogetherAgreeOnOneKey(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "gateway")
	keys := make([]string, 8)
	var gateways sync.WaitGroup
	for i := range keys {
		gateways.Go(func() {
			var err error
			keys[i], _, err = StoredKey(dir)
			if err != nil {
				t.Error(err)
			}
		})
	}
	gateways.Wait()
	if distinct := slices.Compact(keys); len(distinct) != 1 {
		t.Errorf("they got the keys %q", distinct)
	}
}
