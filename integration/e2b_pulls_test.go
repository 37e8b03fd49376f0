//go:build integration

package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
)

// startBuild returns the path of the build's status.
func (s *e2bServer) startBuild(name, plan string) string {
	s.t.Helper()
	var build struct{ TemplateID, BuildID string }
	s.call(s.key, "POST", "/v3/templates", fmt.Sprintf(`{"name": %q}`, name), &build)
	path := "/templates/" + build.TemplateID + "/builds/" + build.BuildID
	expect(s.t, "the start of a build", s.call(s.key, "POST", "/v2"+path, plan, nil), http.StatusAccepted)
	return path + "/status"
}

func TestE2BImageOfAFailedBuildCountsUntilItIsPruned(t *testing.T) {
	t.Parallel()
	isStalled := make(chan struct{}, 100)
	goOn := make(chan struct{})
	registry := imagetest.Registry(t, func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(r.URL.Path, "/v2/slow/") {
			return false
		}
		isStalled <- struct{}{}
		select {
		case <-goOn:
		case <-r.Context().Done():
		}
		w.WriteHeader(http.StatusNotFound)
		return true
	})
	layer := imagetest.Layer(t, imagetest.File("ballast", strings.Repeat("x", 1<<20)))
	noShell := imagetest.Push(t, registry+"/no-shell:1", imagetest.Image(t, nil, layer))
	s := newE2BServer(t, "--allow-private-net", "127.0.0.1")
	s.startBuild("slow", fmt.Sprintf(`{"fromImage": "%s/slow:1"}`, registry)) // no image is pruned during a pull
	eventually(t, "the pull stalls", func() bool { return len(isStalled) > 0 })

	s.key = s.ok("api", "keys", "add", "acme", "--max-disk", "none")
	status := s.startBuild("broken", fmt.Sprintf(`{"fromImage": %q}`, noShell))
	eventually(t, "the build fails", func() bool {
		var build struct{ Status string }
		s.call(s.key, "GET", status, "", &build)
		return build.Status == "error"
	})
	held := func() int64 {
		var quota struct{ Held struct{ DiskBytes int64 } }
		s.call(s.key, "GET", "/quota", "", &quota)
		return quota.Held.DiskBytes
	}
	expect(t, "the image counts", held() >= 1<<20, true)
	close(goOn)
	eventually(t, "it no longer counts", func() bool { return held() == 0 })
}
