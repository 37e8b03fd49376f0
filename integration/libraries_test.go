//go:build integration

package integration

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const libraries = "testdata/npm/"

func newLibraryHost(t *testing.T) *host {
	t.Helper()
	_, err := os.Stat(libraries + "node_modules")
	require(t, err == nil, "`npm ci` in integration/"+libraries)
	return newHost(t)
}

func eachLibraryScript(t *testing.T, folder string, run func(t *testing.T, script string)) {
	t.Helper()
	scripts, err := filepath.Glob(libraries + folder + "/*.js")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("found no scripts: %v", err)
	}
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) { run(t, script) })
	}
}

func TestAHonoAppWithZodAndJoseRunsUnchanged(t *testing.T) {
	g := newLibraryHost(t).serve(libraries+"notes.ts", "--pool-max-isolates", "1")
	status, body := g.fetch("POST", g.url+"/notes/login", strings.NewReader(`{"email":"nobody"}`), "")
	expect(t, "a bad login", status, 400)
	expect(t, "its reason", body, `{"email":["Invalid email address"]}`)
	status, token := g.fetch("POST", g.url+"/notes/login", strings.NewReader(`{"email":"ada@example.com"}`), "")
	expect(t, "a good login", status, 200)
	g.answers("/notes/notes/"+token+"?page=2", 200, `{"owner":"ada@example.com","page":"2"}`)
	g.answers("/notes/notes/"+token[:len(token)-8]+"AAAAAAAA", 401, "ERR_JWS_SIGNATURE_VERIFICATION_FAILED")
}

// echoOrTunnel answers with the request's body. As a proxy, it answers the one request in its tunnel itself.
func echoOrTunnel(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
		return
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
	if inner, err := http.ReadRequest(buffered.Reader); err == nil {
		body, _ := io.ReadAll(inner.Body)
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\n%s through %s", body, r.Host)
	}
}

// Each script ends with a comment that says what it prints on Node.
func TestWidelyUsedLibrariesRunUnchanged(t *testing.T) {
	h := newLibraryHost(t)
	h.create("libraries")
	echo := httptest.NewServer(http.HandlerFunc(echoOrTunnel))
	defer echo.Close()
	eachLibraryScript(t, "works", func(t *testing.T, script string) {
		source, err := os.ReadFile(script)
		if err != nil {
			t.Fatal(err)
		}
		_, want, found := strings.Cut(string(source), "// prints: ")
		r := h.run(
			"js",
			"--sandbox",
			"libraries",
			"--allow-private-net",
			"127.0.0.1/32",
			"--env",
			"ECHO="+echo.URL,
			script,
		)
		if !found || r.code != 0 || r.stdout != want {
			t.Errorf("%v\nwant: %s", r, want)
		}
	})
}

func TestTheLibrariesThatNeedEvalAreRefusedAndDocumented(t *testing.T) {
	h := newLibraryHost(t)
	manual, err := os.ReadFile("../docs/node.md")
	if err != nil {
		t.Fatal(err)
	}
	eachLibraryScript(t, "needs-eval", func(t *testing.T, script string) {
		r := h.run("js", script)
		if r.code != 1 || !strings.Contains(r.stderr, "Function constructor is disabled") {
			t.Error(r)
		}
		name := strings.TrimSuffix(filepath.Base(script), ".js")
		if !strings.Contains(string(manual), "\n| `"+name+"`") {
			t.Errorf("docs/node.md has no row for %s", name)
		}
	})
}
