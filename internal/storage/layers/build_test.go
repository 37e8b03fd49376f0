package layers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestABuilderStaysInItsFolderAndOpensNothingOfTheHosts(t *testing.T) {
	host := t.TempDir()
	if err := os.MkdirAll(filepath.Join(host, "private", "inner"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(host, "file"), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	const file, folder = unix.S_IFREG | 0o644, unix.S_IFDIR | 0o755
	for name, entry := range map[string]Entry{
		"a path that climbs":             {Path: "../out", Mode: file},
		"an absolute path":               {Path: host + "/out", Mode: file},
		"a path through a link":          {Path: "link/out", Mode: file},
		"a file in place of a link":      {Path: "link", Mode: file},
		"a folder in place of a link":    {Path: "link", Mode: folder},
		"a hard link through a link":     {Path: "out", SameAs: "link/file"},
		"a hard link that climbs":        {Path: "out", SameAs: "../" + filepath.Base(host) + "/file"},
		"a device":                       {Path: "out", Mode: unix.S_IFBLK | 0o666},
		"a folder on a private one":      {Path: "private", Mode: folder},
		"a redirect into a private one":  {Path: "out", Mode: folder, Redirect: "/private/inner"},
		"a redirect to a private sister": {Path: "out", Mode: folder, Redirect: "private"},
	} {
		builder, err := NewBuilder(t.TempDir(), false)
		if err != nil {
			t.Fatal(err)
		}
		builder.Over = host
		for _, first := range []Entry{{Path: ".", Mode: folder}, {Path: "link", Mode: unix.S_IFLNK, Target: host}} {
			first.UID, first.GID = -1, -1
			if err := builder.Add(first, nil); err != nil {
				t.Fatal(err)
			}
		}
		entry.UID, entry.GID = -1, -1
		if builder.Add(entry, strings.NewReader("theirs")) == nil {
			t.Errorf("%s was taken", name)
		}
		builder.Close()
	}
	if left, _ := os.ReadDir(host); len(left) != 2 {
		t.Errorf("the host's folder holds %v", left)
	}
}
