//go:build integration

package integration

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// writeModules makes a folder of files, given as names and contents in turn, and returns the path of the first.
func writeModules(t *testing.T, namesAndContents ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my modules")
	for i := 0; i < len(namesAndContents); i += 2 {
		file := filepath.Join(dir, namesAndContents[i])
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(namesAndContents[i+1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, namesAndContents[0])
}

func (h *host) js(code string, flags ...string) result {
	return h.runWithInput(code, append(append([]string{"js"}, flags...), "-")...)
}

func TestKernelRunsAModule(t *testing.T) {
	h := newHost(t)
	h.ok("create", "job", "--memory", "512MiB", "--pids", "512")
	h.ok("create", "check", "--memory", "256MiB")
	expect(t, "the limit", h.ok("exec", "check", "cat", "/sys/fs/cgroup/memory.max"), "268435456")
	expect(
		t,
		"output",
		h.ok("js", "--sandbox", "job", "../examples/hello.ts"),
		"Hello from a V8 isolate in a container!",
	)
}

func TestJSImportsArgumentsAndErrors(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	entry := writeModules(
		t,
		"main.ts",
		"\ufeffimport { half } from './lib/half.ts';\r\n"+
			"console.log(process.argv.slice(2).join('|'), process.env.A, await half(8));\r\nawait half(3);\r\n",
		"lib/half.ts",
		"type N = number;\nexport async function half(n: N) {\n  if (n % 2) throw new RangeError('odd');\n"+
			"  return n / 2;\n}\n",
	)
	r := h.fails(
		1,
		"RangeError: odd\n    at half (lib/half.ts:3:20)",
		"js",
		"--env",
		"A=b",
		entry,
		"--json",
		"two words",
	)
	expect(t, "output", r.stdout, "--json|two words b 4\n")
	expect(t, "sandboxes afterwards", h.ok("ls", "--json"), "[]")
}

func TestJSRefusesWhatItCannotRun(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	entry := writeModules(t, "app/main.ts", "import '../secret.ts'", "secret.ts", "console.log('secret')")
	r := h.fails(1, "outside the source root", "js", entry)
	expect(t, "output", r.stdout, "")
	expect(t, "with a wider root", h.ok("js", "--source-root", filepath.Dir(filepath.Dir(entry)), entry), "secret")
	h.fails(125, "no such file", "js", entry+".absent")
	h.fails(125, "unknown flag --heap", "js", "--heap", "1", entry)
	h.fails(125, "use 8 to", "js", "--max-heap-mib", "1", entry)
	h.fails(125, "no sandbox is named", "js", "--sandbox", "absent", entry)
	expect(t, "sandboxes afterwards", h.ok("ls", "--json"), "[]")
}

// Whatever ends one script, the sandbox runs the next.
func TestJSLimitsAreNamedAndTheSandboxLivesOn(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	id := h.create("job", "--network", "none", "--memory", "256MiB").ID
	for _, test := range []struct {
		code, setting string
		status        int
		message       string
	}{
		{"const m = new Map(); for (let i = 0; i < 2e7; " +
			"i++) m.set(i, 'v' + i)", "--max-heap-mib=32", 137, "heap-limit: the heap limit of 32 MiB"},
		{"'x'.repeat(2e8).split('')", "EDGE_RUNTIME_MAX_HEAP_MIB=32", 137, "heap-limit: "},
		{"for (;;);", "EDGE_RUNTIME_CPU_TIME_LIMIT_MS=100", 124, "cpu-limit: the CPU time limit of 100 ms"},
		{"new Array(2 ** 32 - 1).reverse()", "--cpu-time-limit-ms=100", 124, "cpu-limit: "},
		{"setInterval(() => {}, 10)", "--wall-clock-timeout-ms=300", 124, "timeout: the wall-clock limit of 300 ms"},
		{"setInterval(() => {}, 10)", "EDGE_RUNTIME_WALL_CLOCK_TIMEOUT_MS=300", 124, "timeout: "},
		{"new Uint8Array(new WebAssembly.Memory({ initial: 8000 }).buffer).fill(1)", "--max-heap-mib=32", 137, "oom: "},
	} {
		flags := []string{"--sandbox", "job"}
		h.env = nil
		if strings.HasPrefix(test.setting, "--") {
			flags = append(flags, test.setting)
		} else {
			h.env = []string{test.setting}
		}
		r := h.js(test.code, flags...)
		if r.code != test.status || !strings.Contains(r.stderr, test.message) {
			t.Errorf("%s: want exit %d and %q from %v", test.code, test.status, test.message, r)
		}
		h.env = nil
		expect(t, "the next script", h.js("console.log(1 + 1)", "--sandbox", "job").stdout, "2\n")
	}
	expect(t, "id", h.inspect("job").ID, id)
}

func TestJSFlagBeatsVariable(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.env = []string{"EDGE_RUNTIME_WALL_CLOCK_TIMEOUT_MS=1"}
	expect(t, "status", h.js("setTimeout(() => process.exit(7), 200)", "--wall-clock-timeout-ms", "0").code, 7)
}

func TestJSInTooFewPidsSaysSo(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("tight", "--network", "none", "--pids", "2")
	if r := h.js(
		"1",
		"--sandbox",
		"tight",
	); r.code != 125 || !strings.Contains(r.stderr, "--pids") ||
		strings.Contains(r.stderr, "goroutine") {
		t.Error(r)
	}
}

func TestJSThrowawaySandboxIsEmptyAndEndsWithCtrlC(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	cmd := h.command("js", writeModules(t, "main.js", "console.log('up'); for (;;);"))
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	expect(t, "output of a script that is still busy", line, "up\n")
	running := jsonOf[[]sandbox.Info](h, "ls", "--json")[0]
	expect(t, "its sandbox", fmt.Sprint(running.Image, " ", running.Limits.Network), "scratch none")
	_ = cmd.Process.Signal(os.Interrupt)
	_ = cmd.Wait()
	expect(t, "status", cmd.ProcessState.ExitCode(), 130)
	expect(t, "sandboxes afterwards", h.ok("ls", "--json"), "[]")
}

func TestJSFetchGoesThroughTheGuard(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	server := httptest.NewServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }),
	)
	defer server.Close()
	code := fmt.Sprintf("console.log(await fetch(%q).then((r) => r.text(), () => 'refused'))", server.URL)
	h.create("offline", "--network", "none")
	expect(t, "by default", h.js(code).stdout, "refused\n")
	expect(t, "allowed", h.js(code, "--allow-private-net", "127.0.0.0/8").stdout, "reached\n")
	expect(
		t,
		"in a sandbox with no network",
		h.js(code, "--sandbox", "offline", "--disable-ssrf-protection").stdout,
		"refused\n",
	)
}

func TestARunningScriptLosesItsNetworkWithItsSandbox(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box")
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		fmt.Fprint(w, "reached ", h.run("update", "box", "--network", "none").code)
	}))
	defer server.Close()
	// The second call would take the first one's connection from the pool.
	code := fmt.Sprintf(
		"for (const _ of [1, 2]) console.log(await fetch(%q).then((r) => r.text(), () => 'refused'))",
		server.URL,
	)
	got := h.js(code, "--sandbox", "box", "--allow-private-net", "127.0.0.0/8")
	expect(t, "the calls", got.stdout, "reached 0\nrefused\n")
	expect(t, "requests", requests.Load(), 1)
}
