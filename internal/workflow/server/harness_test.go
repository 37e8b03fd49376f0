package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/jstest"
	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func newRunner(t testing.TB) *workflow.Runner {
	runtime := jstest.Runtime(t)
	runner := &workflow.Runner{Limits: jsproto.DefaultLimits()}
	runner.StartWorker = func(context.Context) (*jshost.Worker, error) {
		return jshost.Start(
			runtime,
			jstest.Launch,
			jshost.Warm{Profile: jsproto.ProfileWorkflow, HeapMiB: runner.Limits.HeapMiB},
		)
	}
	return runner
}

// mainOf makes a workflow of the body of its main.
func mainOf(body string) string { return "export default { async main(input) {\n" + body + "\n} };" }

func newServer(t *testing.T, kind string) *Server {
	dir := t.TempDir()
	for name, code := range map[string]string{
		"double": `export default {
			schema: S.object({ n: S.default(S.nat(), 1) }), main: ({ n }) => step("double", () => 2 * n) };`,
		"two words": mainOf(`return 2`),
		"approve": mainOf(`return Promise.race([
			hitl.wait({ title: "Ship?" }), sleep(input.ms ?? 1e9).then(() => "expired")])`),
		"nap":    mainOf(`await sleep(input.ms); return "rested"`),
		"broken": `import "https://example.test/a.ts";`,
	} {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name, "main.ts"), []byte(code), 0o644))
	}
	return &Server{
		Runner:  newRunner(t),
		Store:   journaltest.Open(t, journaltest.Options(t, kind)),
		Dir:     workflow.Folder(dir),
		Workers: 1,
		Log:     slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

type client struct {
	t    *testing.T
	base string
	stop func()
}

func serve(t *testing.T, server *Server) client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- server.Serve(ctx, listener) }()
	stop := sync.OnceFunc(func() {
		cancel()
		must(t, <-ended)
	})
	t.Cleanup(stop)
	return client{t, "http://" + listener.Addr().String(), stop}
}

type reply struct {
	workflow.Report
	RequestID string
	status    int
}

func (c client) call(method, path, body string, header ...string) (got reply) {
	c.t.Helper()
	request, err := http.NewRequest(method, c.base+path, strings.NewReader(body))
	must(c.t, err)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	must(c.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(c.t, errors.Join(err, json.Unmarshal(text, &got)))
	got.status = response.StatusCode
	return got
}

func (c client) invoke(name, body string) string {
	c.t.Helper()
	got := c.call("POST", "/v1/workflows/"+name+"/invocations", body)
	if got.status != http.StatusAccepted || got.Status != journal.StatusPending {
		c.t.Fatalf("got %+v", got)
	}
	return got.InvocationID
}

func (c client) await(id string, status journal.Status) (got reply) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		got = c.call("GET", "/v1/invocations/"+id, "")
		if got.Status == status {
			return got
		}
	}
	c.t.Fatalf("got %+v, error %+v; want %s", got, got.Error, status)
	return got
}

func (got reply) wantRefusal(t *testing.T, status int, code string) {
	t.Helper()
	if got.status != status || got.Error == nil || got.Error.Code != code || got.Error.Message == "" ||
		got.RequestID == "" {
		t.Errorf("got %d %+v, want %d %s", got.status, got.Error, status, code)
	}
}

func (c client) awaitHealth(status int) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if c.call("GET", "/health", "").status == status {
			return
		}
	}
	c.t.Fatalf("/health never gave %d", status)
}
