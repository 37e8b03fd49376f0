package imagepull

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestMain lets the test binary stand in for nativesandbox-full, as the extractor.
func TestMain(m *testing.M) {
	if !slices.Equal(os.Args[1:], []string{pullproto.Command}) {
		os.Exit(m.Run())
	}
	_ = Serve(os.Stdin, os.Stdout, os.Stderr)
	os.Exit(0)
}

// pullInto unpacks an image into dir.
func pullInto(t *testing.T, dir string, source pullproto.Source) error {
	found, err := find(t.Context(), source)
	if err != nil {
		return err
	}
	dirs := slices.Repeat([]string{dir}, len(found.layers))
	request := pullproto.Unpack{Dirs: dirs, Scratch: t.TempDir(), MaxBytes: 8 << 20, MaxEntries: 50}
	_, err = found.unpack(request, io.Discard)
	return err
}

// filesIn lists all but the folders beneath dir, as NAME=CONTENT.
func filesIn(t *testing.T, dir string) string {
	var files []string
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files = append(files, name+"="+string(content))
		return err
	}))
	return strings.Join(files, " ")
}

func TestALayoutGivesItsTaggedImageAndNotTheOneThatItReplaced(t *testing.T) {
	source, dir := t.TempDir(), t.TempDir()
	folder, err := layout.Write(source, empty.Index)
	check(t, err)
	version := func(text string) v1.Image {
		return imagetest.Image(t, nil, imagetest.Layer(t, imagetest.File("version", text)))
	}
	check(t, folder.AppendImage(version("old")))
	check(t, folder.AppendImage(version("new"), layout.WithAnnotations(map[string]string{tagAnnotation: "v2"})))
	check(t, pullInto(t, dir, pullproto.Source{Transport: pullproto.Layout, Location: source}))
	if got := filesIn(t, dir); got != "version=new" {
		t.Errorf("got %q", got)
	}
}

type entries = []imagetest.Entry

func special(kind byte, name, target string) imagetest.Entry {
	return imagetest.Entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target, Mode: 0o755}}
}

type layering struct {
	lower, upper entries
	want         string
}

func checkLayerings(t *testing.T, tests map[string]layering) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			filter := smallFilter()
			check(t, extract(bytes.NewReader(imagetest.Tar(t, test.lower...)), filter, extraction{Dir: dir}.run))
			check(t, extract(bytes.NewReader(imagetest.Tar(t, test.upper...)), filter, extraction{Dir: dir}.run))
			if got := filesIn(t, dir); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAWhiteoutHidesOnlyLowerLayers(t *testing.T) {
	file := imagetest.File
	tree := entries{file("d/old", "1"), file("d/sub/old", "1"), file("other", "1")}
	checkLayerings(t, map[string]layering{
		"a lower file":    {entries{file("a", "1")}, entries{file(".wh.a", "")}, ""},
		"before the file": {entries{file("a", "1")}, entries{file(".wh.a", ""), file("a", "2")}, "a=2"},
		"after the file":  {entries{file("a", "1")}, entries{file("./a", "2"), file(".wh.a", "")}, "a=2"},
		"after a folder": {
			tree, entries{special(tar.TypeDir, "d/", ""), file("d/new", "2"), file(".wh.d", "")}, "d/new=2 other=1",
		},
		"after a folder that a path implies": {
			tree, entries{file("d/sub/new", "2"), file(".wh.d", "")}, "d/sub/new=2 other=1",
		},
		"opaque, after a folder that a path implies": {
			tree, entries{file("d/sub/new", "2"), file("d/.wh..wh..opq", "")}, "d/sub/new=2 other=1",
		},
		"opaque, at the root": {tree, entries{file("d/sub/new", "2"), file(".wh..wh..opq", "")}, "d/sub/new=2"},
	})
}

func TestADroppedDeviceTakesItsLinksWithIt(t *testing.T) {
	file := imagetest.File
	device := special(tar.TypeChar, "dev/null", "")
	link := func(name, target string) imagetest.Entry { return special(tar.TypeLink, name, target) }
	toNull := link("a", "dev/null")
	checkLayerings(t, map[string]layering{
		"in its layer":        {nil, entries{device, link("a", "./dev/null"), link("b", "/a"), file("c", "1")}, "c=1"},
		"in a later layer":    {entries{device}, entries{toNull}, ""},
		"over lower files":    {entries{file("dev/null", "1"), file("a", "1")}, entries{device, toNull}, ""},
		"unless it is a file": {entries{device}, entries{file("dev/null", "1"), toNull}, "a=1 dev/null=1"},
	})
}

// flakyRegistry serves one layer, and hands each download of it to a test.
type flakyRegistry struct {
	blob    []byte
	mu      sync.Mutex
	ranges  []string // of each download
	content string
	source  pullproto.Source
}

type flakyAnswer func(registry *flakyRegistry, try int, w http.ResponseWriter, r *http.Request)

func newFlakyRegistry(t *testing.T, answer flakyAnswer) *flakyRegistry {
	random := make([]byte, 256<<10)
	rand.Read(random)
	registry := &flakyRegistry{content: string(random)}
	layer := imagetest.Layer(t, imagetest.File("a", registry.content))
	packed, err := layer.Compressed()
	check(t, err)
	registry.blob, err = io.ReadAll(packed)
	check(t, err)
	host := imagetest.Registry(t, func(w http.ResponseWriter, r *http.Request) bool {
		if !imagetest.IsBlobDownload(r, layer) {
			return false
		}
		registry.mu.Lock()
		defer registry.mu.Unlock()
		registry.ranges = append(registry.ranges, r.Header.Get("Range"))
		answer(registry, len(registry.ranges), w, r)
		return true
	})
	registry.source.Location = imagetest.Push(t, host+"/app", imagetest.Image(t, nil, layer))
	return registry
}

// cut promises the whole layer and sends its first 1000 bytes, after which the server hangs up.
func (f *flakyRegistry) cut(w http.ResponseWriter) {
	w.Header().Set("Content-Length", strconv.Itoa(len(f.blob)))
	_, _ = w.Write(f.blob[:1000])
}

func (f *flakyRegistry) asked() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.ranges)
}

func TestACutDownloadGoesOnWhereItStopped(t *testing.T) {
	for name, resume := range map[string]flakyAnswer{
		"with ranges": func(registry *flakyRegistry, _ int, w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(registry.blob))
		},
		"without ranges": func(registry *flakyRegistry, _ int, w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(registry.blob)
		},
		"after an outage": func(registry *flakyRegistry, try int, w http.ResponseWriter, _ *http.Request) {
			if try == 2 {
				w.WriteHeader(http.StatusBadGateway)
				return
			}
			_, _ = w.Write(registry.blob)
		},
		"with a grant that has run out": func(registry *flakyRegistry, _ int, w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Range") != "" {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			_, _ = w.Write(registry.blob)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cutOnce := func(registry *flakyRegistry, try int, w http.ResponseWriter, r *http.Request) {
				if try == 1 {
					registry.cut(w)
					return
				}
				resume(registry, try, w, r)
			}
			registry := newFlakyRegistry(t, cutOnce)
			dir := t.TempDir()
			check(t, pullInto(t, dir, registry.source))
			if filesIn(t, dir) != "a="+registry.content {
				t.Error("the file differs")
			}
			if asked := registry.asked(); !strings.HasPrefix(asked[1], "bytes=1000-") {
				t.Errorf("asked for %q", asked)
			}
		})
	}
}

func TestADownloadThatGetsNoFurtherIsGivenUp(t *testing.T) {
	t.Parallel()
	registry := newFlakyRegistry(t, func(registry *flakyRegistry, _ int, w http.ResponseWriter, _ *http.Request) {
		registry.cut(w)
	})
	err := pullInto(t, t.TempDir(), registry.source)
	if err == nil || !strings.Contains(err.Error(), "try again") || len(registry.asked()) != 5 {
		t.Errorf("got %v after %q", err, registry.asked())
	}
}
