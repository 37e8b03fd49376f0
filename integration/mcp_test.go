//go:build integration

package integration

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// startMCP begins a session, for a test that sends lines which no client library would.
func (h *host) startMCP(protocol string, flags ...string) *lineServer {
	mcp := h.startLineServer(append([]string{"mcp"}, flags...)...)
	params := `{"protocolVersion":"` + protocol + `","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`
	expectIn(h.t, mcp.ask(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":`+params+`}`), protocol)
	mcp.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return mcp
}

func toolCall(id int, tool, arguments string) string {
	const call = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`
	return fmt.Sprintf(call, id, tool, arguments)
}

func TestMCPAnswersABadLineAndKeepsItsSandbox(t *testing.T) {
	t.Parallel()
	const ping = `{"jsonrpc":"2.0","id":7,"method":"ping"}`
	mcp := newHost(t).startMCP("2025-06-18")
	mcp.ask(toolCall(1, "write_file", `{"path":"note","content":"still here"}`))
	for _, test := range []struct{ line, code, id string }{
		{`{bad`, "-32700", "null"},
		{`{"jsonrpc":`, "-32700", "null"},
		{ping + ping, "-32700", "null"},
		{strings.Repeat("[", 100_000), "-32700", "null"},
		{`42`, "-32600", "null"},
		{`{"id":"a","method":"ping"}`, "-32600", `"a"`},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, "-32600", "null"},
		{`[]`, "-32600", "null"},
		{"[" + ping + "]", "-32600", "null"},
		{strings.Repeat("x", 64<<20+1), "-32600", "null"},
	} {
		reply := mcp.ask(test.line)
		expectIn(t, reply, `"code":`+test.code)
		expectIn(t, reply, `"id":`+test.id)
	}
	expectIn(t, mcp.ask("\n\ufeff"+toolCall(2, "read_file", `{"path":"note"}`)+" \r"), "still here")

	older := newHost(t).startMCP("2025-03-26")
	expectIn(t, older.ask("["+ping+"]"), `[{"jsonrpc":"2.0","id":7,"result"`)
	expectIn(t, older.ask("["+ping+","+ping+"]"), "used twice")
	expectIn(t, older.ask(`[1]`), "-32600")
	expectIn(t, older.ask(toolCall(1, "list_files", `{}`)), `"entries"`)
}

func TestMCPRestoresASnapshotOfItsOwnSession(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("source", "--network", "none")
	h.ok("snapshot", "create", "source", "operators")
	h.create("kept", "--network", "none", "--from", "operators")
	for _, flags := range [][]string{nil, {"--sandbox", "kept"}} {
		mcp := h.startMCP("2025-06-18", flags...)
		call := func(tool, field, value string) string {
			return mcp.ask(toolCall(1, tool, fmt.Sprintf(`{%q: %q}`, field, value)))
		}
		for _, name := range []string{"first", "second"} {
			call("run_command", "command", "echo "+name+" | tee note >/etc/note")
			expectIn(t, call("create_snapshot", "name", name), `"snapshots":["first"`)
		}
		for _, name := range []string{"first", "second", "first"} {
			call("run_command", "command", "rm note; touch later")
			h.ok("sweep")
			expectIn(t, call("restore_snapshot", "name", name), `"snapshots":["first","second"]`)
			expectIn(t, call("run_command", "command", "echo $(ls; cat note /etc/note)"), "note "+name+" "+name+`\n`)
		}
		expectIn(t, call("restore_snapshot", "name", "operators"), "no snapshot is named")
		for _, name := range strings.Split("3 4 5 6 7 8 first", " ") {
			expectIn(t, call("create_snapshot", "name", name), `"snapshots":["3"`)
		}
		expectIn(t, call("create_snapshot", "name", "ninth"), "at most 8")
		mcp.input.Close()
		_, err := io.Copy(io.Discard, mcp.replies)
		succeed(t, err)
	}
	expect(t, "sandboxes", len(jsonOf[[]sandbox.Info](h, "ls", "--json")), 2)
	h.ok("create", "kept", "--from", "operators")
	expect(t, "the kept file", h.sh("kept", "cat note"), "first")
	h.ok("rm", "source", "kept")
	h.ok("snapshot", "rm", "operators")
	expect(t, "saved files", hostShell(t, `find "$1" -name note`, h.root), "")
}

func TestMCPRestoreUndoesNothingThatTheOperatorSet(t *testing.T) {
	t.Parallel()
	h := newDiskHost(t)
	h.create("kept", "--network", "none", "--max-lifetime", "1h")
	born := h.inspect("kept").CreatedAt
	mcp := h.startMCP("2025-06-18", "--sandbox", "kept")
	mcp.ask(toolCall(1, "create_snapshot", `{"name": "saved"}`))
	restore := func() string { return mcp.ask(toolCall(1, "restore_snapshot", `{"name": "saved"}`)) }
	expectIn(t, restore(), `"snapshots":["saved"]`)
	expect(t, "the lifetime runs on", h.inspect("kept").CreatedAt.Equal(born), true)

	h.ok("pause", "kept")
	expectIn(t, restore(), "is paused")
	h.ok("resume", "kept")

	h.ok("create", "kept", "--disk", "16MiB")
	expectIn(t, restore(), "has a limit on disk")
	h.ok("rm", "kept")
}

func TestMCPOffersNoSnapshotsBeyondADiskLimit(t *testing.T) {
	t.Parallel()
	mcp := newDiskHost(t).startMCP("2025-06-18", "--disk", "16MiB")
	expectIn(t, mcp.ask(toolCall(1, "create_snapshot", `{"name": "more"}`)), "unknown tool")
}

func TestMCPWithTheOfficialClient(t *testing.T) {
	t.Parallel()
	t.Log(newHost(t).tool(sdkFolder(t), "node", "--test", "test/mcp.test.mjs"))
}

func TestMCPRefusesWrongFlagsBeforeServing(t *testing.T) {
	h := newHost(t)
	h.fails(2, "needs a unit", "mcp", "--memory", "512")
	h.fails(2, "out of range", "mcp", "--max-output", "1GiB")
	h.fails(2, "cannot be 0", "mcp", "--timeout", "0s")
	h.fails(2, "cannot go with --sandbox", "mcp", "--sandbox", "a", "--network", "none")
	h.fails(1, "no sandbox is named", "mcp", "--sandbox", "a")
	expect(t, "sandboxes", h.ok("ls", "--json"), "[]")
}

func TestMCPEndsWithItsInput(t *testing.T) {
	h := newHost(t)
	expect(t, "output", h.ok("mcp"), "")
	expect(t, "sandboxes", h.ok("ls", "--json"), "[]")
}
