package rootfs

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func prepare(t *testing.T, store *Store, image Image) *Plan {
	t.Helper()
	dir := t.TempDir()
	plan, err := store.Prepare(
		Config{Image: image, Dir: filepath.Join(dir, "build"), Workspace: filepath.Join(dir, "workspace")},
	)
	check(t, err)
	return plan
}

func TestAnImageStaysWhileABuildUsesIt(t *testing.T) {
	store := newStore(t)
	image := must(pullLayers(t, store, entries{file("a", "")}))
	plan := prepare(t, store, image)
	if err := store.Remove(image.Digest); !errors.Is(err, ErrInUse) {
		t.Fatalf("got %v", err)
	}
	check(t, RemoveAll(plan.Config.Dir))
	check(t, store.Remove(must(store.Find(image.Digest[7:19])).Digest))
	wantEmpty(t, store)
	if _, err := store.Prepare(plan.Config); !errors.Is(err, ErrNoImage) {
		t.Errorf("got %v", err)
	}
}

func TestTheDefaultRootIsBuiltOnceAndHoldsNoAccountOfTheHost(t *testing.T) {
	store := newStore(t)
	first, second := prepare(t, store, resolve(t, store, "")), prepare(t, store, resolve(t, store, Host))
	shadow := string(must(os.ReadFile(filepath.Join(first.Layer, "root/etc/shadow"))))
	if first.Layer != second.Layer || shadow != hostShadow ||
		exists(filepath.Join(first.Layer, "root/etc/ssl/private")) {
		t.Errorf("layers %s and %s", first.Layer, second.Layer)
	}
	stale := store.layerDir(Host + "-stale")
	check(t, errors.Join(os.Mkdir(stale, 0o700), store.Sweep()))
	if exists(stale) || !exists(first.Layer) {
		t.Error("the sweep took the wrong layer")
	}
}

func BenchmarkPrepareDefaultRoot(b *testing.B) {
	dir := b.TempDir()
	store := NewStore(filepath.Join(dir, "images"), Owner{os.Geteuid(), os.Getegid()})
	config := Config{
		Image:     Image{Digest: Host},
		Dir:       filepath.Join(dir, "build"),
		Workspace: filepath.Join(dir, "workspace"),
	}
	must(store.Prepare(config))
	for b.Loop() {
		must(store.Prepare(config))
	}
}

func TestOnlyPublicFilesAreCopied(t *testing.T) {
	source, to := t.TempDir(), &tree{root: t.TempDir(), owner: Owner{os.Geteuid(), os.Getegid()}}
	check(t, errors.Join(
		os.Chmod(source, 0o755),
		os.WriteFile(
			source+"/public",
			nil,
			0o600,
		),
		os.Chmod(source+"/public", 0o644),
		os.WriteFile(source+"/closed", nil, 0o600),
		os.WriteFile(source+"/key.pem", []byte("-----BEGIN EC PRIVATE KEY-----"), 0o644),
	))
	copyPublic(to, source)
	got := must(listDir(filepath.Join(to.root, source)))
	if to.err != nil || len(got) != 1 || filepath.Base(got[0]) != "public" {
		t.Errorf("copied %v: %v", got, to.err)
	}
}

func TestSweepTakesOnlyAbandonedWork(t *testing.T) {
	store := newStore(t)
	busy, abandoned := filepath.Join(store.workDir(), "busy"), filepath.Join(store.workDir(), "abandoned")
	check(t, errors.Join(os.MkdirAll(busy, 0o700), os.MkdirAll(abandoned+"/half", 0o700)))
	defer must(tryLock(busy)).Close()
	if check(t, store.Sweep()); !exists(busy) || exists(abandoned) {
		t.Errorf("left %v", must(listDir(store.workDir())))
	}
}

func TestStoredFormat(t *testing.T) {
	const ref = "127.0.0.1:1/app:1"
	store, hex := newStore(t), strings.Repeat("1", 64)
	imagePath := fmt.Sprintf("%s/layers/sha256.%s-%d-%d/image.json", store.dir, hex, store.owner.UID, store.owner.GID)
	namePath := fmt.Sprintf("%s/names/%x.json", store.dir, sha256.Sum256([]byte(ref)))
	for fixture, path := range map[string]string{"image.json": imagePath, "name.json": namePath} {
		check(
			t,
			errors.Join(
				os.MkdirAll(filepath.Dir(path), 0o700),
				os.WriteFile(path, must(os.ReadFile("testdata/store-v1/"+fixture)), 0o600),
			),
		)
	}
	image := resolve(t, store, ref)
	if image.Digest != "sha256:"+hex || !slices.Equal(image.Env, []string{"PATH=/bin"}) {
		t.Errorf("got %+v", image)
	}

	check(
		t,
		os.WriteFile(
			imagePath,
			bytes.Replace(must(os.ReadFile(imagePath)), []byte(`"version":1`), []byte(`"version":3`), 1),
			0o600,
		),
	)
	_, err := store.Resolve(t.Context(), ref)
	wantError(t, err, "newer nativesandbox")
	wantError(t, store.Remove(image.Digest), "newer nativesandbox")

	check(t, os.WriteFile(imagePath, []byte("{"), 0o600))
	_, err = store.Resolve(t.Context(), ref)
	wantError(t, err, "images rm")
	check(t, store.Remove(image.Digest))
	wantEmpty(t, store)
}

func TestRemoveAllCopesWithWhatASandboxLeaves(t *testing.T) {
	top, outside := filepath.Join(t.TempDir(), "top"), t.TempDir()
	check(
		t,
		errors.Join(
			os.MkdirAll(top+"/closed/in", 0o700),
			os.Chmod(top+"/closed", 0),
			os.WriteFile(outside+"/kept", nil, 0o600),
			os.Symlink(outside, top+"/link"),
			unix.Mkfifo(top+"/fifo", 0o600),
		),
	)
	dir := must(unix.Open(top, unix.O_PATH, 0))
	for range 3000 { // far longer than a path can be
		check(t, unix.Mkdirat(dir, "deep", 0o700))
		next := must(unix.Openat(dir, "deep", unix.O_PATH, 0))
		unix.Close(dir)
		dir = next
	}
	unix.Close(dir)
	if check(t, errors.Join(RemoveAll(top), RemoveAll(top))); exists(top) || !exists(outside+"/kept") {
		t.Error("the wrong files were removed")
	}
}
