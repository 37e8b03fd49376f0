//go:build integration

package integration

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const allowOldV8 = jshost.AllowOldV8Variable

// The tests run only their own JavaScript. The Makefile's setting does not reach those that run in the VM.
func init() { os.Setenv(allowOldV8, "1") }

// labelV8AsOutdated makes the runtime in a folder of helpers say that its V8 is Debian 12's.
func labelV8AsOutdated(t *testing.T, libexec string) {
	t.Helper()
	runtime, err := jshost.OpenRuntime(filepath.Join(libexec, jshost.RuntimeFolder))
	if err != nil {
		t.Fatal(err)
	}
	runtime.V8 = "10.2.154.26-node.37"
	encoded, err := json.Marshal(runtime.RuntimeInfo)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(runtime.Dir, jsproto.RuntimeInfoFile), encoded, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestAnOutdatedV8RunsContainersAndRefusesJavaScript(t *testing.T) {
	h := newHost(t)
	libexec := t.TempDir()
	h.tool(".", "cp", "-R", binDir+"/.", libexec)
	labelV8AsOutdated(t, libexec)
	t.Setenv("NATIVESANDBOX_LIBEXEC", libexec)
	t.Setenv(allowOldV8, "0")
	script := writeModules(t, "main.js", `console.log("ran")`)
	const remedy = "or set " + allowOldV8 + "=1"

	h.ok("create", "box", "--network", "none")
	expect(t, "a command", h.sh("box", "echo ran"), "ran")

	for _, args := range [][]string{
		{"js", script},
		{"js", "--sandbox", "box", script},
		{"serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"},
		{"workflow", "run", script},
		{"workflow", "test", script},
		{"workflow", "serve", "--port", "0", "--workflows", testWorkflows},
	} {
		r := h.run(args...)
		if r.code == 0 || r.stdout != "" || !strings.Contains(r.stderr, remedy) || strings.Count(r.stderr, "\n") != 1 {
			t.Fatalf("want one line with the remedy from %v", r)
		}
	}
	expect(t, "invocations", h.ok("workflow", "ls", "--json"), "[]")
	expect(t, "doctor gives the remedy", strings.Contains(h.run("doctor").stdout, remedy), true)

	// The SDK and the MCP server run scripts through this call.
	_, err := h.manager().RunJS(t.Context(), sandbox.Script{Code: "1"})
	if !errors.Is(err, sandbox.ErrUnsupported) || !strings.Contains(err.Error(), remedy) {
		t.Errorf("RunJS: %v", err)
	}

	t.Setenv(allowOldV8, "1")
	expect(t, "a script that is allowed", h.ok("js", script), "ran")
}
