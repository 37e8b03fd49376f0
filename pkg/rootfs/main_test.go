package rootfs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagepull"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
	"golang.org/x/sys/unix"
)

// TestMain lets the test binary stand in for nativesandbox-full.
func TestMain(m *testing.M) {
	if slices.Equal(os.Args[1:], []string{pullproto.Command}) {
		_ = imagepull.Serve(os.Stdin, os.Stdout, os.Stderr)
		return
	}
	os.Exit(m.Run())
}

func newStore(t *testing.T) *Store {
	t.Helper()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	owner := Owner{os.Geteuid(), os.Getegid()}
	if owner.UID == 0 {
		owner = Owner{1 << 30, 1 << 30}
	}
	store := NewStore(filepath.Join(t.TempDir(), "images"), owner)
	store.Libexec = t.TempDir()
	check(t, os.Symlink(must(os.Executable()), filepath.Join(store.Libexec, "nativesandbox-full")))
	return store
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func resolve(t *testing.T, store *Store, ref string) Image {
	t.Helper()
	image, err := store.Resolve(t.Context(), ref)
	check(t, err)
	return image
}

// pathIn returns where the topmost layer that has a name keeps it, or "" if none has it or that one hides it.
func pathIn(store *Store, image Image, name string) string {
	for _, folder := range must(store.imageFolders(image, must(store.imageDir(image.Digest)))) {
		var stat unix.Stat_t
		path := filepath.Join(folder, name)
		if unix.Lstat(path, &stat) != nil {
			continue
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == 0 {
			return ""
		}
		return path
	}
	return ""
}

func wantFile(t *testing.T, store *Store, image Image, name, want string) {
	t.Helper()
	got, err := os.ReadFile(pathIn(store, image, name))
	if err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func wantEmpty(t *testing.T, store *Store) {
	t.Helper()
	for _, dir := range []string{"layers", "diffs", "names", "tmp"} {
		if left := must(listDir(filepath.Join(store.dir, dir))); len(left) > 0 {
			t.Errorf("left in the store: %v", left)
		}
	}
}
