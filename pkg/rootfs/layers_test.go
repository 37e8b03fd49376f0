package rootfs

import (
	"archive/tar"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
	"golang.org/x/sys/unix"
)

type entries = []imagetest.Entry

var file, symlink = imagetest.File, imagetest.Symlink

func pullLayers(t *testing.T, store *Store, layers ...entries) (Image, error) {
	var packed []v1.Layer
	for _, layer := range layers {
		packed = append(packed, imagetest.Layer(t, layer...))
	}
	return store.Pull(
		t.Context(),
		"oci:"+writeLayout(t, map[string]v1.Image{"latest": imagetest.Image(t, nil, packed...)}),
	)
}

func TestLayersApplyInOrder(t *testing.T) {
	store := newStore(t)
	image, err := pullLayers(t, store,
		entries{file("gone", ""), file("opaque/old", ""), file("usr/bin/a", "old"), symlink("bin", "/usr/bin")},
		entries{file(".wh.gone", ""), file("opaque/.wh..wh..opq", ""), file("opaque/new", "new"), file("bin/a", "new"),
			{Header: tar.Header{Typeflag: tar.TypeLink, Name: "hard", Linkname: "usr/bin/a"}}})
	check(t, err)
	for _, name := range []string{"opaque/new", "usr/bin/a", "hard"} {
		wantFile(t, store, image, name, "new")
	}
	for _, name := range []string{"gone", ".wh.gone", "opaque/old"} {
		if exists(pathIn(store, image, name)) {
			t.Errorf("%s exists", name)
		}
	}
}

func TestNoLayerWritesOutsideItsFolder(t *testing.T) {
	outside := t.TempDir()
	victim, up := filepath.Join(outside, "victim"), strings.Repeat("../", 20)
	check(t, os.WriteFile(victim, []byte("safe"), 0o600))
	hardLink := func(target string) imagetest.Entry {
		return imagetest.Entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: "hard", Linkname: target, Mode: 0o777}}
	}
	for name, layers := range map[string][]entries{
		"dots":                 {{file(up+victim, "evil")}},
		"absolute":             {{file(victim, "evil")}},
		"through a link":       {{symlink("link", outside), file("link/victim", "evil"), file("link/new", "")}},
		"through an old link":  {{symlink("link", up+outside)}, {file("link/victim", "evil")}},
		"over a link":          {{symlink("link", victim), file("link", "evil")}},
		"hard link":            {{hardLink(up + victim)}},
		"hard link via a link": {{symlink("link", outside), hardLink("link/victim")}},
		"hard link to a link":  {{symlink("link", victim), hardLink("link")}},
		"whiteout":             {{symlink("link", outside)}, {file("link/.wh.victim", "")}},
		"opaque whiteout":      {{symlink("link", outside)}, {file("link/.wh..wh..opq", "")}},
		"whiteout of dots":     {{file(".wh...", "")}},
	} {
		store := newStore(t)
		if _, err := pullLayers(t, store, layers...); err != nil {
			wantEmpty(t, store)
		}
		var stat unix.Stat_t
		check(t, unix.Stat(victim, &stat))
		if string(must(os.ReadFile(victim))) != "safe" || stat.Nlink != 1 || stat.Mode&0o777 != 0o600 ||
			int(stat.Uid) != os.Geteuid() ||
			len(must(listDir(outside))) != 1 {
			t.Fatalf("%s: the layer reached outside", name)
		}
	}
}

func TestDevicesAndAttributesAreDroppedAndIDsShifted(t *testing.T) {
	store, marked, stranger := newStore(t), file("marked", ""), file("stranger", "")
	marked.Uid = 42
	marked.Mode = 0o4755
	marked.PAXRecords = map[string]string{
		"SCHILY.xattr.user.overlay.redirect": "/x",
	}
	stranger.Uid = 1 << 20
	image, err := pullLayers(t, store, entries{marked, stranger,
		{Header: tar.Header{Typeflag: tar.TypeChar, Name: "null", Devmajor: 1, Devminor: 3}},
		{Header: tar.Header{Typeflag: tar.TypeDir, Name: "closed", Mode: 0o555}}, file("closed/in", "x")})
	check(t, err)
	wantFile(t, store, image, "closed/in", "x")
	_, err = unix.Getxattr(pathIn(store, image, "marked"), "user.overlay.redirect", nil)
	if err == nil || exists(pathIn(store, image, "null")) {
		t.Error("an attribute or a device was kept")
	}
	for name, uid := range map[string]int{"marked": 42, "stranger": 65534, "closed": 0} {
		if os.Geteuid() != 0 {
			uid = 0
		}
		if got := ownerOf(must(os.Stat(pathIn(store, image, name)))); got.UID != store.owner.UID+uid {
			t.Errorf("%s belongs to %d", name, got.UID)
		}
	}
	if mode := must(os.Stat(pathIn(store, image, "closed"))).Mode(); mode != fs.ModeDir|0o755 {
		t.Errorf("the folder's mode is %v", mode)
	}
}

func TestUnpackedSizeHasALimit(t *testing.T) {
	t.Setenv("NATIVESANDBOX_MAX_IMAGE_SIZE", "1MiB")
	store, half := newStore(t), strings.Repeat("\x00", 600<<10)
	_, err := pullLayers(t, store, entries{file("a", half)}, entries{file("b", half)})
	wantError(t, err, "limit of 1MiB; if you trust it, raise NATIVESANDBOX_MAX_IMAGE_SIZE")
	wantEmpty(t, store)
	_, err = pullLayers(t, store, entries{file("a", half)})
	check(t, err)
}
