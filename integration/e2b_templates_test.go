//go:build integration

package integration

import (
	"archive/tar"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
)

func TestE2BSDKBuildsTemplates(t *testing.T) {
	t.Parallel()
	newE2BServer(t).runSuite("templates")
}

// pushShellImage stores an image with BusyBox's tools where a distribution has them, and no bash.
func pushShellImage(t *testing.T, ref, marker string) string {
	entries := []imagetest.Entry{
		imagetest.File("marker", marker+"\n"),
		imagetest.File("etc/passwd", "root:x:0:0::/root:/bin/sh"),
		imagetest.File("etc/profile", "PATH=/bin\n"),
		{Header: tar.Header{Typeflag: tar.TypeDir, Name: "bin", Mode: 0o755}},
	}
	for name := range strings.FieldsSeq("sh cat grep mkdir chown chmod whoami") {
		entries = append(entries, imagetest.Symlink("bin/"+name, "/tools/busybox"))
	}
	env := []string{"GREETING=hello", "PATH=/tools:/bin"}
	layers := imagetest.Layer(t, entries...)
	return imagetest.Push(t, ref, imagetest.Image(t, env, busyboxLayer(t), layers))
}

func TestE2BTenantsPullWithTheirOwnCredentialsAlone(t *testing.T) {
	t.Parallel()
	var isLocked atomic.Bool
	registry := imagetest.Registry(t, func(w http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		needsLogin := r.URL.Path == "/v2/" || strings.HasPrefix(r.URL.Path, "/v2/private/")
		if !isLocked.Load() || !needsLogin || password == "right" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	public := pushShellImage(t, registry+"/public:1", "public")
	private := pushShellImage(t, registry+"/private:1", "private")
	isLocked.Store(true)

	h := newHost(t)
	dockerConfig := t.TempDir()
	login := base64.StdEncoding.EncodeToString([]byte("operator:right"))
	config := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, registry, login)
	succeed(t, os.WriteFile(filepath.Join(dockerConfig, "config.json"), config, 0o600))
	h.env = []string{"NATIVESANDBOX_API_KEY=" + e2bKey, "DOCKER_CONFIG=" + dockerConfig}
	h.ok("pull", private)
	h.serveE2B("--allow-private-net", "127.0.0.1").runSuite("images", "PUBLIC_IMAGE="+public, "PRIVATE_IMAGE="+private)
}

func TestE2BTenantsPullsPassTheAddressGuard(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	registry := imagetest.Registry(t, func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	s := newE2BServer(t)
	var build struct {
		TemplateID, BuildID, Status string
		Reason                      struct{ Message string }
	}
	s.call(s.key, "POST", "/v3/templates", `{"name": "inside"}`, &build)
	path := "/templates/" + build.TemplateID + "/builds/" + build.BuildID
	s.call(s.key, "POST", "/v2"+path, fmt.Sprintf(`{"fromImage": "%s/any:1"}`, registry), nil)
	eventually(t, "the build fails", func() bool {
		s.call(s.key, "GET", path+"/status", "", &build)
		return build.Status == "error"
	})
	expect(t, build.Reason.Message, strings.Contains(build.Reason.Message, "loopback address"), true)
	expect(t, "requests that the registry got", requests.Load(), 0)
}
