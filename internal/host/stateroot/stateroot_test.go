package stateroot

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOpenClosesOrRefuses(t *testing.T) {
	for mode, accepted := range map[os.FileMode]bool{0o700: true, 0o755: true, 0o775: false, 0o707: false} {
		dir := t.TempDir()
		if err := os.Chmod(dir, mode); err != nil {
			t.Fatal(err)
		}
		_, err := Open(dir)
		if (err == nil) != accepted {
			t.Errorf("mode %o: %v", mode, err)
		}
		info, _ := os.Stat(dir)
		if accepted && info.Mode().Perm() != 0o700 {
			t.Errorf("mode %o was left as %o", mode, info.Mode().Perm())
		}
	}
}

func TestOpenRefusesReplaceableRoot(t *testing.T) {
	parent := t.TempDir()
	if err := os.Chmod(parent, 0o777); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(filepath.Join(parent, "state")); err == nil {
		t.Error("a root in a world-writable folder was accepted")
	}
}
