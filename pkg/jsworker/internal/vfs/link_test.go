package vfs_test

import (
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/vfs"
)

func TestALinkedFileIsChargedOnceUntilItsLastNameGoes(t *testing.T) {
	fs := vfs.New(nil, vfs.Quota{TotalBytes: 10, FileBytes: 10})
	step := func(err error, wantBytes int64, wantEntries int) {
		t.Helper()
		bytes, entries := fs.Usage()
		if err != nil || bytes != wantBytes || entries != wantEntries {
			t.Fatalf("%d bytes in %d entries, want %d in %d: %v", bytes, entries, wantBytes, wantEntries, err)
		}
	}
	step(fs.Mkdir("/tmp/d"), 0, 1)
	step(fs.WriteFile("/tmp/d/a", []byte("abc")), 3, 2)
	step(fs.Link("/tmp/d/a", "/tmp/d/b"), 3, 3)
	step(fs.Link("/tmp/d/b", "/tmp/c"), 3, 4)
	step(fs.WriteFile("/tmp/d/b", []byte("abcde")), 5, 4)
	step(fs.RemoveAll("/tmp/d"), 5, 1)
	file, err := fs.Open("/tmp/c", 0, 0)
	step(err, 5, 1)
	step(fs.Unlink("/tmp/c"), 5, 1)
	file.Close()
	step(nil, 0, 0)
}

func TestAHardLinkCannotMakeTheBundleWritable(t *testing.T) {
	fs := vfs.New(map[string][]byte{"a": []byte("abc")}, vfs.Quota{TotalBytes: 10, FileBytes: 10})
	for source, want := range map[string]string{"/bundle/a": "EXDEV", "/dev/null": "EXDEV", "/tmp": "EPERM"} {
		if got := vfs.Code(fs.Link(source, "/tmp/b")); got != want {
			t.Errorf("%s: got %q, want %s", source, got, want)
		}
	}
}
