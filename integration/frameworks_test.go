//go:build integration

package integration

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
)

const frameworks = "testdata/frameworks/"

// runFrameworkTool runs a program in an application's folder, with the Node.js whose V8 the worker has.
func runFrameworkTool(t *testing.T, app string, args ...string) string {
	t.Helper()
	_, err := os.Stat(frameworks + app + "/node_modules")
	require(t, err == nil, "`npm ci` in integration/%s", frameworks+app)
	tool := exec.CommandContext(t.Context(), "env", args...)
	tool.Dir = frameworks + app
	tool.Env = append(os.Environ(),
		"PATH="+filepath.Dir(jstest.Node(t))+":"+os.Getenv("PATH"),
		"ASTRO_TELEMETRY_DISABLED=1", "CLOUDFLARE_CF_FETCH_ENABLED=false", "WRANGLER_SEND_METRICS=false")
	out, err := tool.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", args, err, out)
	}
	return string(out)
}

// frameworkSite is a deployed application, at a host of its own.
type frameworkSite struct {
	t             *testing.T
	gateway, host string
}

func (s frameworkSite) request(method, path, form string) *http.Response {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.gateway+path, strings.NewReader(form))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Host = s.host
	request.Header.Set("Accept", "text/html")
	if form != "" {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Origin", "http://"+s.host)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (s frameworkSite) shows(method, path, form string, status int, want string) {
	s.t.Helper()
	response := s.request(method, path, form) //nolint:bodyclose // when the test ends
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !strings.Contains(string(body), want) {
		s.t.Errorf("%s %s: %v, %s, and no %q in %.2000s", method, path, err, response.Status, want, body)
	}
}

// streams has the application answer with a line, and then with what a server gives it once that line has arrived.
func (s frameworkSite) streams() {
	s.t.Helper()
	firstArrived := make(chan struct{})
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-firstArrived:
			_, _ = io.WriteString(w, "second")
		case <-r.Context().Done():
		}
	}))
	defer gate.Close()
	response := s.request("GET", "/api/stream?gate="+url.QueryEscape(gate.URL), "") //nolint:bodyclose // as above
	body := bufio.NewReader(response.Body)
	first, _ := body.ReadString('\n')
	close(firstArrived)
	rest, _ := io.ReadAll(body)
	expect(s.t, "the stream", first+string(rest), "first\nsecond")
}

func TestTheProductionBuildsOfFrameworksDeployAndServe(t *testing.T) {
	h := newHost(t)
	g := h.serve("--allow-private-net", "127.0.0.1/32")
	port := g.url[strings.LastIndexByte(g.url, ':'):]
	for _, app := range []string{"sveltekit", "nuxt", "astro", "react-router"} {
		t.Run(app, func(t *testing.T) {
			runFrameworkTool(t, app, "npm", "run", "build")
			if r := h.run("deploy", frameworks+app); r.code != 0 {
				t.Fatal(r)
			}
			site := frameworkSite{t, g.url, app + ".localhost" + port}
			site.shows("GET", "/?visitor=Ada", "", 200, "Tea shop greets Ada")
			site.shows("GET", "/about", "", 200, "About the shop")
			site.shows("GET", "/site.css", "", 200, "rgb(0, 128, 128)")
			site.shows("POST", "/", "tea=sencha", 200, "Ordered sencha")
			site.streams()
			for _, private := range []string{"/_worker.js", "/_headers", "/wrangler.json", "/missing"} {
				site.shows("GET", private, "", 404, "")
			}
			if app == "sveltekit" {
				browser, err := exec.LookPath("chromium")
				require(t, err == nil, "chromium")
				seen := runFrameworkTool(t, app, "node", "browse.js", browser, "http://"+site.host)
				const want = "rgb(0, 128, 128)\n2 cups\nOrdered matcha\nAbout the shop\n1 load\n"
				expect(t, "what the browser saw", seen, want)
			}
		})
	}
}
