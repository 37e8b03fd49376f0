package rootfs

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/compression"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
)

func oneFile(t *testing.T, content string) v1.Image {
	return imagetest.Image(t, []string{"A=1"}, imagetest.Layer(t, imagetest.File("file", content)))
}

func writeLayout(t *testing.T, images map[string]v1.Image) string {
	dir := filepath.Join(t.TempDir(), "my: layout")
	path := must(layout.Write(dir, empty.Index))
	for tag, image := range images {
		check(
			t,
			path.AppendImage(
				image,
				layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag}),
			),
		)
	}
	return dir
}

func TestEverySourceGivesOneSharedImage(t *testing.T) {
	store, source := newStore(t), oneFile(t, "hello")
	archive := filepath.Join(t.TempDir(), "saved.tar")
	check(t, tarball.WriteToFile(archive, must(name.NewTag("app:1")), source))
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	must(writer.Write(must(os.ReadFile(archive))))
	check(t, errors.Join(writer.Close(), os.WriteFile(archive+".gz", zipped.Bytes(), 0o600)))
	pushed := imagetest.Push(t, imagetest.Registry(t, nil)+"/app", source)
	dir := writeLayout(t, map[string]v1.Image{"v1": source})

	refs := []string{pushed, pushed + "@" + must(source.Digest()).String(), "oci:" + dir, "oci:" + dir + ":v1",
		"docker-archive:" + archive, "docker-archive:" + archive + ":app:1", "docker-archive:" + archive + ".gz"}
	for _, ref := range refs {
		for _, store := range []*Store{newStore(t), store} {
			image := resolve(t, store, ref)
			if image.Digest != must(source.ConfigName()).String() || !slices.Equal(image.Env, []string{"A=1"}) {
				t.Errorf("%s gave %+v", ref, image)
			}
			wantFile(t, store, image, "file", "hello")
		}
	}
	images := must(store.Images())
	if len(images) != 1 || len(images[0].Refs) != len(refs) || images[0].SizeBytes != 5 {
		t.Errorf("stored %+v", images)
	}
}

func TestResolveUsesTheStoreAndPullAsksAgain(t *testing.T) {
	store := newStore(t)
	ref := imagetest.Registry(t, nil) + "/app:latest"
	first := resolve(t, store, imagetest.Push(t, ref, oneFile(t, "one")))
	imagetest.Push(t, ref, oneFile(t, "two"))
	wantFile(t, store, resolve(t, store, strings.TrimSuffix(ref, ":latest")), "file", "one")
	must(store.Pull(t.Context(), ref))
	wantFile(t, store, resolve(t, store, ref), "file", "two")
	wantFile(t, store, resolve(t, store, first.Digest), "file", "one")
}

func TestConcurrentPullsDownloadOnce(t *testing.T) {
	store, layer := newStore(t), imagetest.Layer(t, imagetest.File("file", "x"))
	var downloads atomic.Int32
	host := imagetest.Registry(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if imagetest.IsBlobDownload(r, layer) {
			downloads.Add(1)
		}
		return false
	})
	ref := imagetest.Push(t, host+"/app", imagetest.Image(t, nil, layer))
	var pulls sync.WaitGroup
	for range 6 {
		pulls.Go(func() {
			if _, err := store.Pull(t.Context(), ref); err != nil {
				t.Error(err)
			}
		})
	}
	if pulls.Wait(); downloads.Load() != 1 {
		t.Errorf("%d downloads", downloads.Load())
	}
}

func TestIndexGivesThisHostsImage(t *testing.T) {
	store, host := newStore(t), imagetest.Registry(t, nil)
	entry := func(content, system, architecture, variant string) mutate.IndexAddendum {
		return mutate.IndexAddendum{
			Add:        oneFile(t, content),
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: system, Architecture: architecture, Variant: variant}},
		}
	}
	others := mutate.AppendManifests(
		empty.Index,
		entry("a", "linux", "s390x", ""),
		entry("b", "windows", runtime.GOARCH, ""),
		entry("c", "unknown", "unknown", ""),
	)
	all := mutate.AppendManifests(
		others,
		entry("newest CPUs", "linux", runtime.GOARCH, "v9"),
		entry("ours", "linux", runtime.GOARCH, ""),
	)
	wantFile(t, store, resolve(t, store, imagetest.Push(t, host+"/all", all)), "file", "ours")

	dir := t.TempDir()
	check(t, must(layout.Write(dir, empty.Index)).AppendIndex(all))
	wantFile(t, store, resolve(t, store, "oci:"+dir), "file", "ours")

	_, err := store.Pull(t.Context(), imagetest.Push(t, host+"/others", others))
	wantError(t, err, "linux/s390x")
}

func TestLayoutTags(t *testing.T) {
	store := newStore(t)
	dir := writeLayout(t, map[string]v1.Image{"a": oneFile(t, "a"), "example.test/app:b": oneFile(t, "b")})
	for tag, want := range map[string]string{"a": "a", "b": "b", "example.test/app:b": "b"} {
		wantFile(t, store, resolve(t, store, "oci:"+dir+":"+tag), "file", want)
	}
	for _, ref := range []string{"oci:" + dir, "oci:" + dir + ":c"} {
		_, err := store.Pull(t.Context(), ref)
		wantError(t, err, "name one as oci:PATH:TAG")
	}
}

func TestZstdLayer(t *testing.T) {
	store, archive := newStore(t), imagetest.Tar(t, imagetest.File("file", "z"))
	layer := must(
		tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil },
			tarball.WithCompression(compression.ZStd), tarball.WithMediaType(types.OCILayerZStd)),
	)
	wantFile(
		t,
		store,
		resolve(t, store, imagetest.Push(t, imagetest.Registry(t, nil)+"/app", imagetest.Image(t, nil, layer))),
		"file",
		"z",
	)
}

func TestDockersCredentialsAreUsed(t *testing.T) {
	var private atomic.Bool
	store := newStore(t)
	host := imagetest.Registry(t, func(w http.ResponseWriter, r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		if !private.Load() || user == "me" && password == "test" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	ref := imagetest.Push(t, host+"/app", oneFile(t, "private"))
	private.Store(true)
	config := filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json")
	check(t, os.WriteFile(config, []byte("{}"), 0o600))
	_, err := store.Pull(t.Context(), ref)
	wantError(t, err, "docker login "+host)
	check(t, os.WriteFile(config, fmt.Appendf(nil, `{"auths":{%q:{"username":"me","password":"test"}}}`, host), 0o600))
	wantFile(t, store, resolve(t, store, ref), "file", "private")
}

func TestEveryDigestIsVerified(t *testing.T) {
	good, evil := oneFile(t, "good"), oneFile(t, "evil")
	goodLayer, evilLayer := must(good.Layers())[0], must(evil.Layers())[0]
	evilBytes := must(io.ReadAll(must(evilLayer.Compressed())))
	for what, swap := range map[string]struct {
		blob    v1.Hash
		content []byte
	}{
		"manifest":      {must(good.Digest()), must(evil.RawManifest())},
		"configuration": {must(good.ConfigName()), must(evil.RawConfigFile())},
		"archive":       {must(goodLayer.Digest()), evilBytes},
	} {
		store, dir := newStore(t), writeLayout(t, map[string]v1.Image{"latest": good})
		check(t, os.WriteFile(filepath.Join(dir, "blobs", "sha256", swap.blob.Hex), swap.content, 0o600))
		_, err := store.Pull(t.Context(), "oci:"+dir)
		wantError(t, err, "its "+what+" has the digest")
		wantEmpty(t, store)
	}

	store := newStore(t)
	host := imagetest.Registry(t, func(w http.ResponseWriter, r *http.Request) bool {
		return imagetest.IsBlobDownload(r, goodLayer) && must(w.Write(evilBytes)) > 0
	})
	_, err := store.Pull(t.Context(), imagetest.Push(t, host+"/app", good))
	wantError(t, err, "layer 1 of 1")

	// An image that borrows another's configuration must not be stored in its place.
	_, err = store.Pull(
		t.Context(),
		"oci:"+writeLayout(
			t,
			map[string]v1.Image{
				"latest": imagetest.Image(t, []string{"A=1"}, misnamed{evilLayer, must(goodLayer.DiffID())}),
			},
		),
	)
	wantError(t, err, "its content has the digest")
	wantEmpty(t, store)
}

type misnamed struct {
	v1.Layer
	diffID v1.Hash
}

func (m misnamed) DiffID() (v1.Hash, error) { return m.diffID, nil }

func TestCancelledPullLeavesNothing(t *testing.T) {
	store, layer := newStore(t), imagetest.Layer(t, imagetest.File("file", "x"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	host := imagetest.Registry(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if !imagetest.IsBlobDownload(r, layer) {
			return false
		}
		cancel()
		<-r.Context().Done()
		return true
	})
	if _, err := store.Pull(
		ctx,
		imagetest.Push(t, host+"/app", imagetest.Image(t, nil, layer)),
	); !errors.Is(
		err,
		context.Canceled,
	) {
		t.Errorf("got %v", err)
	}
	wantEmpty(t, store)
}

func TestBadReferencesSayWhatToDo(t *testing.T) {
	store, host := newStore(t), imagetest.Registry(t, nil)
	for ref, want := range map[string]string{
		"./folder":                          "write oci:PATH",
		"oci:":                              "has no path",
		"oci:/nonexistent":                  "takes a folder",
		"docker-archive:" + t.TempDir():     "takes a file",
		host + "/Upper Case":                "lower case",
		host + "/missing":                   "check the name and the tag",
		"sha256:" + strings.Repeat("0", 64): "no stored image",
	} {
		_, err := store.Resolve(t.Context(), ref)
		wantError(t, err, want)
	}
	wantEmpty(t, store)
}

// FuzzRegistryName checks that our spelling of a reference names what the user's did.
func FuzzRegistryName(f *testing.F) {
	for _, seed := range []string{
		"debian", "docker.io/library/debian:12", "library/a/b", "docker.io/a.test/b", "localhost:5000/a",
		"index.docker.io/me/app",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, ref string) {
		want, err := name.ParseReference(ref)
		if err != nil {
			return
		}
		got, err := name.ParseReference(registryName(ref))
		if err == nil && got.Context().RegistryStr() != want.Context().RegistryStr() {
			t.Errorf("%q became %q, on another registry", ref, registryName(ref))
		}
	})
}

func TestSpellingsOfOneReferenceAgree(t *testing.T) {
	for _, ref := range []string{
		"debian", "debian:latest", "library/debian", "docker.io/debian", "index.docker.io/library/debian:latest",
		"docker://debian",
	} {
		if _, got, _ := parseRef(ref); got != "debian:latest" {
			t.Errorf("%s became %s", ref, got)
		}
	}
}
