// Package imagetest builds small images for tests, and serves them from a real registry on loopback.
package imagetest

import (
	"archive/tar"
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Entry is one entry of a layer.
type Entry struct {
	tar.Header
	Content string
}

// File returns an executable file.
func File(path, content string) Entry {
	return Entry{tar.Header{Typeflag: tar.TypeReg, Name: path, Mode: 0o755, Size: int64(len(content))}, content}
}

// Symlink returns a symbolic link.
func Symlink(path, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: target}}
}

// Tar packs entries.
func Tar(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, entry := range entries {
		check(t, writer.WriteHeader(&entry.Header))
		_, err := io.WriteString(writer, entry.Content)
		check(t, err)
	}
	check(t, writer.Close())
	return archive.Bytes()
}

// Layer packs entries with gzip.
func Layer(t testing.TB, entries ...Entry) v1.Layer {
	t.Helper()
	archive := Tar(t, entries...)
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	layer, err := tarball.LayerFromOpener(open)
	check(t, err)
	return layer
}

// Image returns an image for this host.
func Image(t testing.TB, env []string, layers ...v1.Layer) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Env: env}, RootFS: v1.RootFS{Type: "layers"},
	})
	check(t, err)
	image, err = mutate.AppendLayers(image, layers...)
	check(t, err)
	return image
}

// Registry serves until the test ends, and returns its host and port. If
// intercept is not nil it sees each request first, and returns true once it has answered.
func Registry(t testing.TB, intercept func(http.ResponseWriter, *http.Request) bool) string {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept == nil || !intercept(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://")
}

// Push stores an image or an index, and returns ref.
func Push(t testing.TB, ref string, artifact remote.Taggable) string {
	t.Helper()
	parsed, err := name.ParseReference(ref)
	check(t, err)
	check(t, remote.Push(parsed, artifact))
	return ref
}

// IsBlobDownload says whether a request fetches that layer.
func IsBlobDownload(r *http.Request, layer v1.Layer) bool {
	digest, _ := layer.Digest()
	return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/blobs/"+digest.String())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
