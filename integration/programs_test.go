//go:build integration

package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestTheHelpListsTheCommandsOfBothProgramsAndNoHelperMode(t *testing.T) {
	t.Parallel()
	help := newHost(t).ok("--help")
	for _, command := range []string{"exec", "pull", "serve", "bundle", "workflow", "mcp"} {
		expectIn(t, help, "\n   "+command+" ")
	}
	for _, hidden := range []string{"pull-helper", "mcp-session"} {
		expect(t, "the help naming "+hidden, strings.Contains(help, hidden), false)
	}
}

func TestOnlyServersAndPullsNeedTheFullProgram(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.env = []string{"NATIVESANDBOX_LIBEXEC=" + t.TempDir()}
	expect(t, "sandboxes", h.ok("ls", "--json"), "[]")
	h.fails(1, "nativesandbox-full is missing", "mcp")
	h.fails(1, "nativesandbox-full is missing", "pull", "oci:"+t.TempDir())
}

func TestAnMCPSessionKeepsItsVariablesOutOfTheProcessList(t *testing.T) {
	t.Parallel()
	mcp := newHost(t).startMCP("2025-06-18", "--env", "TOKEN=hunter2", "--memory", "64MiB")
	const script = `{"command":"echo $TOKEN $(cat /sys/fs/cgroup/memory.max)"}`
	expectIn(t, mcp.ask(toolCall(1, "run_command", script)), "hunter2 67108864")
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", mcp.cmd.Process.Pid))
	succeed(t, err)
	expect(t, "the secret on the command line", strings.Contains(string(line), "hunter2"), false)
}
