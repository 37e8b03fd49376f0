package libexec

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestFindFollowsTheInstalledCLI(t *testing.T) {
	prefix, links := t.TempDir(), t.TempDir()
	helper := filepath.Join(prefix, "libexec/nativesandbox/helper")
	if err := errors.Join(
		os.MkdirAll(helper, 0o755), os.Mkdir(prefix+"/bin", 0o755),
		os.WriteFile(prefix+"/bin/nativesandbox", nil, 0o755),
		os.Symlink(prefix+"/bin/nativesandbox", links+"/nativesandbox"),
	); err != nil {
		t.Fatal(err)
	}
	t.Setenv(Variable, "")
	t.Setenv("PATH", links)
	if got, err := Find("", "helper"); got != helper {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := Find(links, "helper"); err == nil {
		t.Errorf("a named folder was passed over for %q", got)
	}
	t.Chdir(filepath.Dir(helper))
	t.Setenv("PATH", ".")
	if got, err := Find("", "helper"); err == nil {
		t.Errorf("took %q from the current folder", got)
	}
}
