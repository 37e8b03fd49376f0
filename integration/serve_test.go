//go:build integration

package integration

import (
	"context"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func TestServeRunsTheExamplesEachInItsOwnSandbox(t *testing.T) {
	h := newHost(t)
	const examples = "../examples/functions/"
	g := h.serve(examples+"hello.ts", examples+"clock.ts", examples+"digest.ts", examples+"shop",
		"--pool-spare-worker=false", "--max-function-memory", "3GiB", "--max-function-cpus", "0.5")
	g.answers("/hello/", 200, "Hello, world!")
	g.answers("/digest/", 200, "e3b0c44298fc")
	g.answers("/shop/", 200, "<title>Shop")
	g.answers("/shop/api/items", 200, `"tea":4`)
	status, _ := g.fetch("POST", g.url+"/shop/api/orders/tea", nil, "")
	expect(t, "an order", status, 201)
	events, err := g.client.Get(g.url + "/clock/")
	if err != nil {
		t.Fatal(err)
	}
	events.Body.Close()
	expect(t, "the clock's type", events.Header.Get("Content-Type"), "text/event-stream; charset=utf-8")

	sandboxes := jsonOf[[]sandbox.Info](h, "ls", "--json")
	sizes := map[int64]bool{}
	expect(t, "sandboxes", len(sandboxes), 4)
	for _, sb := range sandboxes {
		sizes[sb.Limits.MemoryBytes] = true
		if sb.Image != "scratch" || sb.Limits.Network != sandbox.NetworkNone ||
			sb.Limits.CPUs != 0.5 ||
			sb.Limits.MemoryBytes > 3<<30 {
			t.Errorf("a function's sandbox is %+v", sb)
		}
	}
	expect(t, "sizes of cgroup, for two sizes of heap", len(sizes), 2)
	expect(t, "exit status", g.stop(syscall.SIGTERM), 0)
	expect(t, "sandboxes left", h.ok("ls", "--json"), "[]")
}

func TestDeployedFunctionsOutliveAKilledGateway(t *testing.T) {
	h := newHost(t)
	packed := filepath.Join(t.TempDir(), "hello.eszip")
	h.ok("bundle", "../examples/functions/hello.ts", "-o", packed)
	bundle, err := os.Open(packed)
	if err != nil {
		t.Fatal(err)
	}
	g := h.serve()
	key, err := os.ReadFile(filepath.Join(h.root, "gateway", "admin.key"))
	if err != nil {
		t.Fatal(err)
	}
	status, _ := g.fetch("GET", g.adminURL+"/_internal/health", nil, "")
	expect(t, "without the key", status, 401)
	status, _ = g.fetch("PUT", g.adminURL+"/_internal/functions/kept", bundle, strings.TrimSpace(string(key)))
	expect(t, "the deploy", status, 200)
	expect(t, "the key is in the log", strings.Contains(g.log(), strings.TrimSpace(string(key))), false)
	g.stop(syscall.SIGKILL)
	eventually(t, "its workers have ended", func() bool { return len(h.processes()) == 0 })

	g = h.serve("--pool-idle-timeout-ms", "200", "--pool-spare-worker=false")
	g.answers("/kept/", 200, "Hello")
	eventually(t, "the idle function has no sandbox", func() bool { return h.ok("ls", "--json") == "[]" })
	g.answers("/kept/", 200, "Hello")
}

func TestAManifestBeatsFlagsWhichBeatVariables(t *testing.T) {
	h := newHost(t)
	h.env = []string{
		"EDGE_RUNTIME_WALL_CLOCK_TIMEOUT_MS=1100",
		"EDGE_RUNTIME_CPU_TIME_LIMIT_MS=110",
		"TOKEN=real",
		"REGION=eu",
	}
	const code = `export default { fetch(request, env) {
		if (request.url.endsWith("loop")) for (;;);
		return request.url.endsWith("env") ? Object.entries(env).sort().join(" ") : new Promise(() => {}) } }`
	plain := h.functionFiles("plain.ts", code)[0]
	app := h.functionFiles("index.ts", code, "manifest.json", `{"manifestVersion":2,"name":"app",
		"entrypoint":"index.ts","flavor":"single",
		"network":{"mode":"allowlist","allow":["api.example.com"]},
		"resources":{"cpuTimeMs":130},"env":{"secretRefs":["TOKEN"]}}`)[0]
	g := h.serve(
		plain,
		filepath.Dir(app),
		"--cpu-time-limit-ms",
		"120",
		"--env",
		"REGION",
		"--bind-secret",
		"TOKEN=api.example.com",
		"--env",
		"app:TOKEN",
	)
	for path, message := range map[string]string{
		"/plain/wait": "of 1100 ms", "/plain/loop": "of 120 ms", "/app/loop": "of 130 ms",
	} {
		g.answers(path, 504, "error")
		eventually(t, path+" is logged", func() bool { return strings.Contains(g.log(), message) })
	}
	_, granted := g.get("/plain/env")
	expect(t, "the variables of a function with no manifest", granted, "REGION,eu")
	g.answers("/app/env", 200, "TOKEN,nativesandbox-secret-")
}

func TestTheCgroupStopsWhatV8DoesNotCount(t *testing.T) {
	h := newHost(t)
	g := h.serve(
		"--max-function-memory",
		"128MiB",
		"--pool-spare-worker=false",
		h.functionFiles("wasm.ts", `export default (request) => {
		if (request.url.endsWith("fill")) new Uint8Array(new WebAssembly.Memory({ initial: 4096 }).buffer).fill(1);
		return "alive" }`)[0],
	)
	if limit := jsonOf[[]sandbox.Info](h, "ls", "--json")[0].Limits.MemoryBytes; limit != 128<<20 {
		t.Fatalf("the memory limit is %d", limit)
	}
	g.answers("/wasm/fill", 503, "memory limit exceeded")
	g.answers("/wasm/", 200, "alive")
}

func TestServeOnAUnixSocketWithWatch(t *testing.T) {
	h := newHost(t)
	socket := filepath.Join(t.TempDir(), "s")
	module := h.functionFiles("f.ts", `export default () => "one"`)[0]
	g := h.serve(module, "--watch", "--interval", "20", "--unix-socket", socket, "--admin", "off")
	g.url = "http://function"
	g.client.Transport = &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) },
	}
	g.answers("/f", 200, "one")
	h.fails(1, "--unix-socket", "serve", "--unix-socket", socket)
	if err := os.WriteFile(module, []byte(`export default () => "two"`), 0o644); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the change is served", func() bool { _, body := g.get("/f"); return body == "two" })
}

func TestServeSaysWhatIsWrong(t *testing.T) {
	h := newHost(t)
	files := h.functionFiles(
		"syntax.ts",
		"\nconst = 1",
		"missing.ts",
		`import "./gone.ts"`,
		"manifest.json",
		"{\n,}",
		"cut.eszip",
		"ESZIP2.3\x00\x00",
	)
	serve := []string{"serve", "--listen", "127.0.0.1:0", "--admin", "off"}
	for i, place := range []string{"syntax.ts:2:7", "missing.ts:1:8", "manifest.json:2:", "cut.eszip"} {
		h.fails(1, place, append(serve, strings.TrimSuffix(files[i], "manifest.json"))...)
	}
	for text, flags := range map[string][]string{
		"HOST:PORT":                {"--listen", "8080"},
		"go together":              {"--tls-cert", "x"},
		"--bundle-public-key-path": {"--require-bundle-signature"},
		"--env takes":              {"--env", "a b"},
		"--max-function-memory":    {"--max-function-memory", "512"},
		"from 1 to":                {"--pool-max-isolates", "0"},
	} {
		h.fails(2, text, append(serve, flags...)...)
	}
	expect(t, "sandboxes left", h.ok("ls", "--json"), "[]")
}
