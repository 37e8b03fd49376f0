//go:build integration

package integration

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const (
	modelKey   = "sk-model-0123456789"
	paymentKey = "sk_test_9876543210"
)

// serveMock serves over TLS that the host's commands trust, and returns the server's address.
func (h *host) serveMock(handler http.Handler) string {
	server := httptest.NewTLSServer(handler)
	h.t.Cleanup(server.Close)
	trust := filepath.Join(h.t.TempDir(), "mock.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	succeed(h.t, os.WriteFile(trust, certificate, 0o644))
	h.env = append(h.env, "SSL_CERT_FILE="+trust)
	return server.Listener.Addr().String()
}

// writeWorkflows makes a folder of workflows from the bodies of their run functions.
func writeWorkflows(t testing.TB, bodies map[string]string) string {
	dir := t.TempDir()
	for name, body := range bodies {
		code := `import { defineWorkflow } from "tide";
			export default defineWorkflow({ async run(_input, ctx) {` + body + `} });`
		succeed(t, os.Mkdir(filepath.Join(dir, name), 0o755))
		succeed(t, os.WriteFile(filepath.Join(dir, name, "main.ts"), []byte(code), 0o644))
	}
	return dir
}

func writeWorkflow(t testing.TB, body string) string {
	return filepath.Join(writeWorkflows(t, map[string]string{"only": body}), "only/main.ts")
}

func (h *host) expectNotStored(secrets ...string) {
	h.t.Helper()
	stored := os.DirFS(filepath.Join(h.root, "workflows"))
	succeed(h.t, fs.WalkDir(stored, ".", func(name string, _ fs.DirEntry, err error) error {
		content, _ := fs.ReadFile(stored, name)
		for _, secret := range secrets {
			expect(h.t, name+" holds a secret", strings.Contains(string(content), secret), false)
		}
		return err
	}))
}

func TestWorkflowStepsRunTheStockOpenAIAndStripeClients(t *testing.T) {
	t.Parallel()
	h := newLibraryHost(t)
	var calls atomic.Int32
	mock := h.serveMock(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ Stream bool }
		_ = json.NewDecoder(r.Body).Decode(&asked) // a payment is a form
		w.Header().Set("Content-Type", "application/json")
		switch key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); {
		case calls.Add(1) == 1: // the client tries again, after a timer of its own
			w.Header().Set("Retry-After-Ms", "10")
			w.WriteHeader(http.StatusTooManyRequests)
		case key == paymentKey && r.URL.Path == "/v1/payment_intents":
			fmt.Fprintf(w, `{"id": %q}`, r.Header.Get("Idempotency-Key"))
		case key != modelKey:
			w.WriteHeader(http.StatusUnauthorized)
		case asked.Stream:
			const chunk = `data: {"choices": [{"delta": {"content": %q}}]}` + "\n\n"
			fmt.Fprintf(w, chunk+chunk+"data: [DONE]\n\n", "Hi ", "there")
		default:
			fmt.Fprint(w, `{"choices": [{"message": {"content": "Hi"}}]}`)
		}
	}))
	h.env = append(h.env, "OPENAI_API_KEY="+modelKey, "STRIPE_KEY="+paymentKey)
	for range 2 {
		got := h.workflow("run", libraries+"workflows/clients/main.ts", "-i", "clients", "--env", "MOCK=https://"+mock,
			"--allow-host", mock, "--allow-private-net", "127.0.0.1",
			"--bind-secret", "OPENAI_API_KEY="+mock, "--bind-secret", "STRIPE_KEY="+mock)
		expect(t, "the result", got.result(), `["Hi","Hi there",true,"evt"]`)
		expect(t, "the calls", calls.Load(), 4)
	}
	h.expectNotStored(modelKey, paymentKey)
}

func TestWorkflowsRunLibrariesThatNeedThePureWebAPIs(t *testing.T) {
	t.Parallel()
	got := newLibraryHost(t).workflow("run", libraries+"workflows/pure/main.ts")
	expect(t, "the result", got.result(), `[[true,false],[1,2]]`)
}

func TestWorkflowServerGrantsEachWorkflowItsOwn(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	mock := h.serveMock(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	probe := `return ctx.step("s", async () => [ctx.env.COLOUR ?? null, typeof fetch === "undefined" ? "no fetch" :
		await fetch("https://` + mock + `").then((r) => r.text(), (e) => e.message.includes("--allow-host"))]);`
	start := `return ctx.child("trusted").catch((e) => e.code);`
	dir := writeWorkflows(t, map[string]string{
		"trusted": probe, "other": probe, "plain": probe, "friend": start, "stranger": start,
	})
	server := h.serveWorkflows("--workflows", dir, "--allow-private-net", "trusted=127.0.0.1",
		"--env", "trusted:COLOUR=red", "--env", "other:COLOUR=blue", "--allow-child", "friend=trusted")
	for name, want := range map[string]string{
		"trusted":  `["red","reached"]`,
		"other":    `["blue",true]`,
		"plain":    `[null,"no fetch"]`,
		"friend":   `["red","reached"]`,
		"stranger": `"refused"`,
	} {
		id := server.call(http.StatusAccepted, "POST", "/v1/workflows/"+name+"/invocations", "").InvocationID
		expect(t, name, server.reaches(id, journal.StatusCompleted).result(), want)
	}
}

func (s *workflowServer) reaches(id string, status journal.Status) (state invocation) {
	s.t.Helper()
	eventually(s.t, "invocation "+id+" is "+string(status), func() bool {
		state = s.call(http.StatusOK, "GET", "/v1/invocations/"+id, "")
		return state.Status == status || state.Status.Ended()
	})
	if state.Status != status {
		s.t.Fatalf("invocation %s is %s, not %s: %+v", id, state.Status, status, state.Error)
	}
	return state
}
