package gateway

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/admin"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

const (
	testKey  = "test-key"
	patience = 30 * time.Second
)

// rig is a gateway whose workers are real, but have no sandbox around them.
type rig struct {
	*Gateway
	t      *testing.T
	addr   string
	admin  *httptest.Server
	client *http.Client

	mu      sync.Mutex
	logged  bytes.Buffer
	spawned []*jshost.Worker
}

func newRig(t *testing.T, adjust ...func(*Options)) *rig {
	t.Helper()
	runtime := jstest.Runtime(t)
	r := &rig{t: t}
	options := DefaultOptions()
	options.Dir = t.TempDir()
	options.APIKey = testKey
	options.Guard = egress.New(egress.Config{})
	options.Pool.KeepSpare = false
	options.Log = slog.New(slog.NewJSONHandler(r, nil))
	options.StartWorker = func(_ context.Context, shape workerpool.Shape, stderr io.Writer) (*jshost.Worker, error) {
		worker, err := jshost.Start(
			runtime,
			jstest.LaunchTo(nil, stderr),
			jshost.Warm{Profile: jsproto.ProfileFunction, HeapMiB: shape.HeapMiB},
		)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.spawned = append(r.spawned, worker)
		return worker, err
	}
	for _, f := range adjust {
		f(&options)
	}
	var err error
	r.Gateway, err = New(options)
	must(t, err)
	must(t, r.Restore())
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = r.Serve(listener, nil) }()
	r.addr = listener.Addr().String()
	r.admin = httptest.NewServer(r.Admin())
	options.Guard.Refuse(r.admin.Listener.Addr())
	r.client = &http.Client{
		Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(func() {
		r.stop()
		listener.Close()
		if t.Failed() {
			t.Logf("the gateway's log:\n%.6000s", r.logText())
		}
	})
	return r
}

func (r *rig) stop() {
	r.client.CloseIdleConnections()
	r.admin.Close()
	now, cancel := context.WithCancel(context.Background())
	cancel()
	r.Shutdown(now)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logged.Write(line)
}

func (r *rig) logText() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logged.String()
}

// awaitLog returns the first line of the log that holds all the parts.
func (r *rig) awaitLog(parts ...string) (found string) {
	r.t.Helper()
	eventually(r.t, "a log line with "+strings.Join(parts, " and "), func() bool {
		for found = range strings.Lines(r.logText()) {
			if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(found, part) }) {
				return true
			}
		}
		return false
	})
	return found
}

func (r *rig) liveWorkers() []*jshost.Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.spawned), func(w *jshost.Worker) bool { return isClosed(w.Done()) })
}

// writeFiles makes a folder of pairs of names and contents.
func writeFiles(t *testing.T, pairs ...string) string {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(pairs, 2) {
		path := filepath.Join(dir, pair[0])
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(pair[1]), 0o644))
	}
	return dir
}

func (r *rig) serve(name, code string) {
	r.t.Helper()
	must(r.t, r.Functions.Add(deploy.Source{Path: filepath.Join(writeFiles(r.t, name+".ts", code), name+".ts")}))
}

// manifestWith is the manifest of a function whose entry is index.ts, with more fields.
func manifestWith(name, fields string) string {
	flavor := "single"
	if strings.Contains(fields, `"routes"`) {
		flavor = "routed-app"
	}
	return `{"manifestVersion":2,"name":"` + name + `","entrypoint":"./index.ts","flavor":"` + flavor +
		`","network":{"mode":"allowlist","allow":["api.example.com:443"]}` + strings.TrimSuffix(","+fields, ",") + "}"
}

// paths makes a function of an object literal's members, each of which answers at its name.
func paths(members string) string {
	return `const sleep = (ms) => new Promise((r) => setTimeout(r, ms));
	const encode = (text) => new TextEncoder().encode(text);
		const state = { count: 0 }; const handlers = { state: () => Response.json(state), ` + members + ` };
		export default { fetch: (request, env, ctx) =>
			handlers[new URL(request.url).pathname.slice(1)](request, ctx, env) };`
}

type reply struct {
	*http.Response
	t    *testing.T
	body string
	err  error // of the request, or of reading the body
}

func (r *rig) send(method, url string, body io.Reader, headers ...string) reply {
	request, err := http.NewRequest(method, url, body)
	if err != nil {
		return reply{t: r.t, err: err}
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := r.client.Do(request)
	if err != nil {
		return reply{t: r.t, err: err}
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return reply{response, r.t, string(content), err}
}

func (r *rig) do(method, path string, body io.Reader, headers ...string) reply {
	return r.send(method, "http://"+r.addr+path, body, headers...)
}

func (r *rig) get(path string, headers ...string) reply { return r.do("GET", path, nil, headers...) }

func (r *rig) api(method, path, body string, headers ...string) reply {
	return r.send(
		method,
		r.admin.URL+"/_internal"+path,
		strings.NewReader(body),
		append(headers, "X-API-Key", testKey)...)
}

// is checks the status and the whole body.
func (r reply) is(status int, body string) reply {
	r.t.Helper()
	r.has(status)
	if strings.TrimSuffix(r.body, "\n") != body {
		r.t.Errorf("%s: body %.300q, want %.300q", r.Request.URL.Path, r.body, body)
	}
	return r
}

// has checks the status and parts of the body.
func (r reply) has(status int, parts ...string) reply {
	r.t.Helper()
	must(r.t, r.err)
	if r.StatusCode != status ||
		slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(r.body, part) }) {
		r.t.Errorf("%s: %d %.500q, want %d with %q", r.Request.URL.Path, r.StatusCode, r.body, status, parts)
	}
	return r
}

func (r reply) header(name string, want ...string) reply {
	r.t.Helper()
	if got := r.Header.Values(name); !slices.Equal(got, want) {
		r.t.Errorf("%s: header %s is %q, want %q", r.Request.URL.Path, name, got, want)
	}
	return r
}

func (r *rig) awaitBody(path, part string) {
	r.t.Helper()
	eventually(r.t, path+" to answer "+part, func() bool { return strings.Contains(r.get(path).body, part) })
}

func (r *rig) info(name string) (info admin.FunctionInfo) {
	r.t.Helper()
	must(r.t, json.Unmarshal([]byte(r.api("GET", "/functions/"+name, "").has(200).body), &info))
	return info
}

// rawClient writes bytes as they are.
type rawClient struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader
}

func (r *rig) dial(request string) rawClient {
	r.t.Helper()
	socket, err := net.Dial("tcp", r.addr)
	must(r.t, err)
	r.t.Cleanup(func() { socket.Close() })
	must(r.t, socket.SetDeadline(time.Now().Add(patience)))
	c := rawClient{socket, r.t, bufio.NewReader(socket)}
	c.write(request)
	return c
}

func (c rawClient) write(text string) {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	must(c.t, err)
}

func (c rawClient) head() *http.Response {
	c.t.Helper()
	response, err := http.ReadResponse(c.in, httptest.NewRequest("GET", "/raw", nil))
	must(c.t, err)
	return response
}

func (c rawClient) reply() reply {
	c.t.Helper()
	response := c.head()
	body, err := io.ReadAll(response.Body)
	return reply{response, c.t, string(body), err}
}

func expectNext(t *testing.T, body io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(body, got)
	if err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}
