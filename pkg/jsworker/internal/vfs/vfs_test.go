package vfs_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/vfs"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t testing.TB, err error, code string) {
	t.Helper()
	if vfs.Code(err) != code {
		t.Errorf("got %v, want %s", err, code)
	}
}

func wantContent(t testing.TB, fs *vfs.FS, name, want string) {
	t.Helper()
	got, err := fs.ReadFile(name)
	if err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func newFS() *vfs.FS {
	bundle := map[string][]byte{"main.js": []byte("code"), "data/a.txt": []byte("a"), "../../tmp/planted": nil}
	return vfs.New(bundle, vfs.Quota{TotalBytes: 100, FileBytes: 60})
}

func TestWritesOutsideTmpFail(t *testing.T) {
	writes := map[string]func(*vfs.FS, string) error{
		"write":       func(fs *vfs.FS, name string) error { return fs.WriteFile(name, []byte("x")) },
		"mkdir":       (*vfs.FS).Mkdir,
		"mkdir all":   (*vfs.FS).MkdirAll,
		"unlink":      (*vfs.FS).Unlink,
		"rmdir":       (*vfs.FS).Rmdir,
		"remove all":  (*vfs.FS).RemoveAll,
		"symlink":     func(fs *vfs.FS, name string) error { return fs.Symlink("/tmp", name) },
		"rename from": func(fs *vfs.FS, name string) error { return fs.Rename(name, "/tmp/moved") },
		"rename to":   func(fs *vfs.FS, name string) error { return fs.Rename("/tmp/file", name) },
		"chmod":       func(fs *vfs.FS, name string) error { return fs.Chmod(name, 0o777) },
	}
	codes := map[string]string{
		"/bundle/main.js":        "EROFS",
		"/bundle/new":            "EROFS",
		"/bundle/no/such":        "EROFS",
		"/tmp/../bundle/x":       "EROFS",
		`\bundle\x`:              "EROFS",
		"/tmp/to-bundle/main.js": "EROFS",
		"/etc/passwd":            "EOPNOTSUPP",
		"/tmpx":                  "EOPNOTSUPP",
		"/dev/zero":              "EOPNOTSUPP",
		"/dev/null/x":            "EOPNOTSUPP",
		"/tmp/../../../x":        "EOPNOTSUPP",
		"/tmp/up/x":              "EOPNOTSUPP",
	}
	for action, write := range writes {
		for name, code := range codes {
			t.Run(action+" "+name, func(t *testing.T) {
				fs := newFS()
				must(t, fs.WriteFile("/tmp/file", nil))
				must(t, fs.Symlink("/bundle", "/tmp/to-bundle"))
				must(t, fs.Symlink("../../..", "/tmp/up"))
				wantCode(t, write(fs, name), code)
				wantContent(t, fs, "/bundle/main.js", "code")
			})
		}
	}
}

func TestBundleNamesStayBeneathBundle(t *testing.T) {
	fs := newFS()
	files, err := fs.Files("/")
	must(t, err)
	if want := []string{"bundle/data/a.txt", "bundle/main.js", "bundle/tmp/planted"}; !slices.Equal(files, want) {
		t.Errorf("got %q, want %q", files, want)
	}
}

func TestDevNullTakesAnythingAndHoldsNothing(t *testing.T) {
	fs := newFS()
	must(t, fs.WriteFile("/dev/null", make([]byte, 1000)))
	wantContent(t, fs, "/dev/null", "")
	wantCode(t, fs.Unlink("/dev/null"), "EOPNOTSUPP")
	bytes, entries := fs.Usage()
	if bytes != 0 || entries != 0 {
		t.Errorf("it uses %d bytes and %d entries", bytes, entries)
	}
}

func TestAWriteOverQuotaChangesNothing(t *testing.T) {
	fs := newFS()
	sixty := strings.Repeat("a", 60)
	must(t, fs.WriteFile("/tmp/a", []byte(sixty)))
	must(t, fs.WriteFile("/tmp/a", []byte(sixty))) // an overwrite is charged by its difference
	if err := fs.WriteFile(
		"/tmp/a",
		make([]byte, 61),
	); !strings.Contains(
		fmt.Sprint(err),
		"per-file quota (60 bytes)",
	) {
		t.Errorf("got %v", err)
	}
	if err := fs.WriteFile("/tmp/b", make([]byte, 41)); !strings.Contains(fmt.Sprint(err), "total quota (100 bytes)") {
		t.Errorf("got %v", err)
	}
	wantCode(t, fs.Put("/tmp/a", []byte("x"), vfs.WriteOnly|vfs.Append, 0), "ENOSPC")
	wantCode(t, fs.Symlink(sixty, "/tmp/b"), "ENOSPC")
	wantContent(t, fs, "/tmp/a", sixty)
	wantCode(t, fs.Access("/tmp/b", false), "ENOENT")
	must(t, fs.WriteFile("/tmp/b", make([]byte, 40)))
}

func TestAQuotaOfZeroAllowsNoBytes(t *testing.T) {
	fs := vfs.New(nil, vfs.Quota{FileBytes: 10})
	must(t, fs.WriteFile("/tmp/empty", nil))
	wantCode(t, fs.WriteFile("/tmp/one", []byte("1")), "ENOSPC")
}

func TestHolesCountTowardTheQuota(t *testing.T) {
	file, err := newFS().Open("/tmp/a", vfs.ReadWrite|vfs.Create, 0o600)
	must(t, err)
	wantCode(t, file.Truncate(1<<53), "ENOSPC")
	wantCode(t, file.Write([]byte("x"), 1<<63-1), "ENOSPC")
	must(t, file.Write([]byte("x"), 2))
	if got, _ := file.Read(10, vfs.Current); string(got) != "\x00\x00x" {
		t.Errorf("got %q", got)
	}
}

func TestARemovedFileCountsUntilItIsClosed(t *testing.T) {
	fs := newFS()
	must(t, fs.WriteFile("/tmp/a", make([]byte, 60)))
	file, err := fs.Open("/tmp/a", 0, 0)
	must(t, err)
	must(t, fs.Unlink("/tmp/a"))
	wantCode(t, fs.WriteFile("/tmp/b", make([]byte, 60)), "ENOSPC")
	file.Close()
	must(t, fs.WriteFile("/tmp/b", make([]byte, 60)))
}

func TestEmptyEntriesCountTowardALimit(t *testing.T) {
	fs := newFS()
	for i := range vfs.MaxEntries - 1 {
		must(t, fs.WriteFile(fmt.Sprint("/tmp/", i), nil))
	}
	wantCode(t, fs.MkdirAll("/tmp/a/b"), "ENOSPC")
	must(t, fs.Mkdir("/tmp/a"))
	wantCode(t, fs.Mkdir("/tmp/b"), "ENOSPC")
	wantCode(t, fs.WriteFile("/tmp/b", nil), "ENOSPC")
	wantCode(t, fs.Symlink("a", "/tmp/b"), "ENOSPC")
	must(t, fs.Rmdir("/tmp/a"))
	must(t, fs.WriteFile("/tmp/b", nil))
}

func TestADirectoryCannotMoveIntoItself(t *testing.T) {
	fs := vfs.NewTree(vfs.Quota{TotalBytes: 10})
	must(t, fs.MkdirAll("p/q"))
	must(t, fs.Symlink("p/q", "link"))
	wantCode(t, fs.Rename("p", "p/q/r"), "EINVAL")
	wantCode(t, fs.Rename("p", "link/r"), "EINVAL")
	if entries, _ := fs.ReadDir("p"); !slices.Equal(entries, []vfs.Entry{{Name: "q", Kind: vfs.KindDir}}) {
		t.Errorf("p holds %v", entries)
	}
}

func TestBadPathsAreRefused(t *testing.T) {
	fs := newFS()
	must(t, fs.Symlink("loop", "/tmp/loop"))
	wantCode(t, fs.WriteFile("/tmp/loop", nil), "ELOOP")
	wantCode(t, fs.WriteFile("/tmp/a\x00b", nil), "EINVAL")
	wantCode(t, fs.MkdirAll("/tmp/a/b/"+strings.Repeat("n", 256)), "ENAMETOOLONG")
	wantCode(t, fs.MkdirAll("/tmp"+strings.Repeat("/n", 2048)), "ENAMETOOLONG")
	wantCode(t, fs.RemoveAll("/tmp"), "EBUSY")
	wantCode(t, fs.Rename("/tmp", "/tmp/x"), "EBUSY")
}

func TestChangesOfConcurrentDraftsMerge(t *testing.T) {
	tree := vfs.NewTree(vfs.Quota{TotalBytes: 10, FileBytes: 10})
	must(t, tree.WriteFile("kept", []byte("old")))
	before := tree.Clone()
	first := tree.Clone()
	second := tree.Clone()
	third := tree.Clone()
	must(t, first.WriteFile("kept", []byte("new")))
	must(t, first.WriteFile("a", []byte("aaa")))
	must(t, second.WriteFile("kept", []byte("old"))) // the same bytes are still a write
	must(t, third.WriteFile("b", []byte("b")))
	must(t, third.WriteFile("c", []byte("cccccc")))

	must(t, tree.Apply(vfs.Diff(before, first)))
	wantContent(t, tree, "kept", "new")
	must(t, tree.Apply(vfs.Diff(before, second)))
	wantCode(t, tree.Apply(vfs.Diff(before, third)), "ENOSPC")
	wantContent(t, tree, "kept", "old")
	wantContent(t, tree, "a", "aaa")
	wantCode(t, tree.Access("b", false), "ENOENT")
}
