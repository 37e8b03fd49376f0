package rootfs

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
)

func countDiffs(store *Store) int { return len(must(listDir(store.diffsDir()))) }

func TestImagesShareTheLayersThatTheyBeginWith(t *testing.T) {
	store := newStore(t)
	base := imagetest.Layer(t, file("base", "shared"), file("gone", "x"))
	var downloads atomic.Int32
	host := imagetest.Registry(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if imagetest.IsBlobDownload(r, base) {
			downloads.Add(1)
		}
		return false
	})
	pull := func(name string, top ...imagetest.Entry) Image {
		image := imagetest.Image(t, nil, base, imagetest.Layer(t, top...))
		return resolve(t, store, imagetest.Push(t, host+"/"+name, image))
	}
	first := pull("first", file("base", "changed"), file(".wh.gone", ""))
	second := pull("second", file("own", "mine"))
	if downloads.Load() != 1 || countDiffs(store) != 3 {
		t.Errorf("%d downloads of the base, and %d diffs", downloads.Load(), countDiffs(store))
	}
	wantFile(t, store, first, "base", "changed")
	if size := must(store.Find(second.Ref)).SizeBytes; size != 11 {
		t.Errorf("the second has %d bytes", size)
	}
	check(t, store.Remove(first.Digest))
	wantFile(t, store, second, "base", "shared")
	wantFile(t, store, second, "gone", "x")
	check(t, store.Remove(second.Digest))
	wantEmpty(t, store)
}

func TestImagesThatArePulledAtOnceShareALayer(t *testing.T) {
	store := newStore(t)
	var pulls sync.WaitGroup
	for i := range 4 {
		pulls.Go(func() {
			image, err := pullLayers(t, store, entries{file("base", "shared")}, entries{file("own", fmt.Sprint(i))})
			if err != nil {
				t.Error(err)
				return
			}
			wantFile(t, store, image, "base", "shared")
			wantFile(t, store, image, "own", fmt.Sprint(i))
		})
	}
	pulls.Wait()
	check(t, store.Sweep())
	if countDiffs(store) != 5 {
		t.Errorf("%d diffs", countDiffs(store))
	}
}

func TestAnImageOfManyLayersHasFewerDiffs(t *testing.T) {
	store := newStore(t)
	var many []entries
	for i := range maxImageDiffs + 2 {
		many = append(many, entries{file(fmt.Sprint("f", i), "x"), file(fmt.Sprint(".wh.f", i-1), "")})
	}
	image, err := pullLayers(t, store, many...)
	check(t, err)
	for i := range many {
		if got := exists(pathIn(store, image, fmt.Sprint("f", i))); got != (i == len(many)-1) {
			t.Errorf("f%d exists: %v", i, got)
		}
	}
	if countDiffs(store) != maxImageDiffs {
		t.Errorf("%d diffs", countDiffs(store))
	}
}
