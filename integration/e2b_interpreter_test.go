//go:build integration

package integration

import (
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestE2BCodeInterpreter(t *testing.T) {
	s := newE2BServer(t)
	var refused e2bSandbox
	const request = `{"templateID": "code-interpreter-v1", "allow_internet_access": false}`
	expect(t, "before it is made", s.call(s.key, "POST", "/v2/sandboxes", request, &refused), http.StatusNotFound)
	expectIn(t, refused.Message, "nativesandbox api templates add-interpreter")
	s.ok("api", "templates", "add-interpreter")
	s.runSuite("interpreter")
	runs := s.logged(func(line string) bool { return strings.Contains(line, `"action":"code.run"`) })
	expect(t, "runs are audited", len(runs) > 0, true)

	kept := "SANDBOX_ID=" + s.createSandbox(request).SandboxID
	s.runSuite("interpreter-restart", kept, "STAGE=before")
	s.stop(syscall.SIGKILL)
	s.start()
	s.runSuite("interpreter-restart", kept, "STAGE=after")
}

func TestMCPRunsCodeThatKeepsItsState(t *testing.T) {
	t.Parallel()
	mcp := newHost(t).startMCP("2025-06-18", "--max-output", "1KiB")
	run := func(arguments string) string { return mcp.ask(toolCall(1, "run_code", arguments)) }
	expectIn(t, run(`{"code": "x = 41; print('set')"}`), `"stdout":"set\n"`)
	expectIn(t, run(`{"code": "import time; time.sleep(600)", "timeoutMs": 300}`), `"timedOut":true`)
	expectIn(t, run(`{"code": "x + 1"}`), `"results":"42\n"`)
	expectIn(t, run(`{"code": "print('y' * 100000)"}`), `"truncated":true`)
	figure := run(`{"code": "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.show()"}`)
	expectIn(t, figure, `"type":"image"`)
	expectIn(t, figure, `"data":"iVBORw0KGgo`)
	run(`{"code": "const y = await 6", "language": "js"}`)
	expectIn(t, run(`{"code": "y * 7", "language": "javascript"}`), `"results":"42\n"`)
	expectIn(t, run(`{"code": "y", "language": "javascript", "restart": true}`), "ReferenceError")
	expectIn(t, run(`{"code": "1", "timeoutMs": 999999999}`), "ceiling")
	expectIn(t, run(`{"code": "1", "language": "cobol"}`), "is not offered")
}

func TestMCPRunsTypeScriptOnARecentNode(t *testing.T) {
	t.Parallel()
	prefix := filepath.Dir(filepath.Dir(nodeForE2B(t)))
	mcp := newHost(t).startMCP("2025-06-18", "--mount", prefix+":/opt/node:ro")
	mcp.ask(toolCall(1, "run_command", `{"command": "ln -sf /opt/node/bin/node /usr/local/bin/node"}`))
	run := func(code, more string) string {
		return mcp.ask(toolCall(1, "run_code", `{"language": "ts", "code": "`+code+`"`+more+`}`))
	}
	expectIn(t, run("import { sep } from 'node:path'; const n: number = await 6", ""), `"stderr":""`)
	expectIn(t, run("await n; for (;;);", `, "timeoutMs": 300`), `"timedOut":true`)
	expectIn(t, run("sep + (n as number) * 7", ""), `"results":"/42\n"`)
}
