//go:build integration

package integration

import "testing"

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
