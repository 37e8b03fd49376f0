package imagepull

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

func loopbackTerms(t *testing.T) pullproto.Guarded {
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	return pullproto.Guarded{Guard: pullproto.Guard{AllowPrivate: loopback, MaxBytes: 1 << 20}, Scratch: t.TempDir()}
}

func TestAGuardedPullKeepsToItsTerms(t *testing.T) {
	zeros := imagetest.Layer(t, imagetest.File("zeros", strings.Repeat("\x00", 100_000)))
	ref := imagetest.Push(t, imagetest.Registry(t, nil)+"/zeros:1", imagetest.Image(t, nil, zeros))
	if _, err := findGuarded(t.Context(), ref, loopbackTerms(t)); err != nil {
		t.Fatal(err)
	}
	for refusal, change := range map[string]func(*pullproto.Guarded){
		"loopback address": func(terms *pullproto.Guarded) { terms.AllowPrivate = nil },
		"blocked":          func(terms *pullproto.Guarded) { terms.AllowHosts = []string{} },
		"over the limit":   func(terms *pullproto.Guarded) { terms.MaxBytes = 50_000 },
	} {
		terms := loopbackTerms(t)
		change(&terms)
		if _, err := findGuarded(t.Context(), ref, terms); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("want %q, got %v", refusal, err)
		}
	}
}

func TestAGuardedPullNeedsEveryLayerOfAnImageThatIsNewToIt(t *testing.T) {
	layer := imagetest.Layer(t, imagetest.File("secret", "text"))
	image := imagetest.Image(t, nil, layer)
	registry := imagetest.Registry(t, func(w http.ResponseWriter, r *http.Request) bool {
		isWithheld := imagetest.IsBlobDownload(r, layer)
		if isWithheld {
			http.NotFound(w, r)
		}
		return isWithheld
	})
	ref := imagetest.Push(t, registry+"/claimed:1", image)
	terms := loopbackTerms(t)
	if _, err := findGuarded(t.Context(), ref, terms); err == nil {
		t.Error("a registry that has only the configuration gave the image")
	}
	digest, _ := image.ConfigName()
	terms.Proven = []string{digest.String()}
	if _, err := findGuarded(t.Context(), ref, terms); err != nil {
		t.Errorf("an image that was pulled before: %v", err)
	}
}
