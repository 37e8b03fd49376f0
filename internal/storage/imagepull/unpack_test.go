package imagepull

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

func smallFilter() *filter {
	return newFilter(pullproto.Unpack{MaxBytes: 1 << 20, MaxEntries: 50})
}

func TestLimitsOfALayer(t *testing.T) {
	var claim bytes.Buffer
	if err := tar.NewWriter(&claim).WriteHeader(&tar.Header{Name: "huge", Size: 1 << 62}); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		layer []byte
		want  string
	}{
		"folders that a path implies": {
			imagetest.Tar(t, imagetest.File(strings.Repeat("d/", 50)+"file", "")),
			"limit of 50 files",
		},
		"a long path": {
			imagetest.Tar(t, imagetest.File(strings.Repeat("d", maxPathBytes+1), "")),
			"more than 4096 bytes",
		},
		"a size that is only claimed": {claim.Bytes(), "limit of 1MiB"},
		"padding after the end":       {append(imagetest.Tar(t), make([]byte, 2<<20)...), "limit of 1MiB"},
	} {
		err := smallFilter().copy(io.Discard, bytes.NewReader(test.layer))
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// FuzzExtract checks that whatever a layer holds, it makes no device and touches nothing beside its folder.
func FuzzExtract(f *testing.F) {
	f.Add(imagetest.Tar(f, imagetest.Symlink("a", ".."), imagetest.File("a/b", "x")))
	f.Add(
		imagetest.Tar(f, imagetest.File("a/b", "x"), imagetest.File("a/.wh..wh..opq", ""), imagetest.File(".wh.a", "")),
	)
	f.Fuzz(func(t *testing.T, layer []byte) {
		parent := t.TempDir()
		dir := filepath.Join(parent, "root")
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatal(err)
		}
		_ = extract(bytes.NewReader(layer), smallFilter(), extraction{Dir: dir}.run)
		_ = filepath.WalkDir(parent, func(path string, entry fs.DirEntry, _ error) error {
			if path != parent && !strings.HasPrefix(path+"/", dir+"/") || entry.Type()&fs.ModeDevice != 0 {
				t.Errorf("the layer made %s", path)
			}
			return nil
		})
	})
}
