//go:build integration

package integration

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// floodOfNULs writes more than is kept to both streams, of the byte that JSON makes longest.
const floodOfNULs = "head -c 24M /dev/zero; head -c 24M /dev/zero >&2"

// peakMiB returns the most memory that a running process has had, or 0 once it has exited.
// The figure from wait4 would not do: it includes that of this process, which forked it.
func peakMiB(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, _ = fmt.Sscan(line, &kib)
	return kib >> 10
}

func expectPeakBelow(t *testing.T, peak, limit int) {
	t.Helper()
	t.Logf("the peak was %d MiB", peak)
	if peak == 0 || peak >= limit {
		t.Errorf("the host's side took %d MiB; want less than %d", peak, limit)
	}
}

// peakWhilePrinting runs a CLI call, and returns its peak of memory and how much it printed.
func (h *host) peakWhilePrinting(args ...string) (peak int, printed int64) {
	cmd := h.command(args...)
	stdout, err := cmd.StdoutPipe()
	succeed(h.t, err, cmd.Start())
	for err == nil {
		var n int64
		n, err = io.CopyN(io.Discard, stdout, 256<<10)
		printed += n
		peak = max(peak, peakMiB(cmd.Process.Pid))
	}
	succeed(h.t, cmd.Wait())
	return peak, printed
}

func TestOutputTakesLittleMoreMemoryThanIsKept(t *testing.T) {
	t.Parallel()
	script := filepath.Join(t.TempDir(), "flood.js")
	const flood = `const nuls = "\0".repeat(8 << 20);
		for (let i = 0; i < 8; i++) console.log(nuls), console.error(nuls)`
	succeed(t, os.WriteFile(script, []byte(flood), 0o644))
	for name, test := range map[string]struct {
		args     []string
		limitMiB int
	}{
		"exec --json":    {[]string{"exec", "--json", "job", "sh", "-c", floodOfNULs}, 56},
		"run --json":     {[]string{"run", "--json", "--network", "none", "--", "sh", "-c", floodOfNULs}, 56},
		"js --json":      {[]string{"js", "--json", script}, 56},
		"RunJS streamed": {[]string{"js", script}, 40},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.create("job", "--network", "none")
			peak, printed := h.peakWhilePrinting(test.args...)
			expect(t, "printed 64 MiB or more", printed >= 64<<20, true)
			expectPeakBelow(t, peak, test.limitMiB)
		})
	}
}

// lineServer is a running `rpc` or `mcp`.
type lineServer struct {
	t       testing.TB
	cmd     *exec.Cmd
	input   io.WriteCloser
	replies *bufio.Reader
}

func (h *host) startLineServer(args ...string) *lineServer {
	cmd := h.command(args...)
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	succeed(h.t, inputErr, outputErr, cmd.Start())
	h.t.Cleanup(func() {
		input.Close()
		_, _ = io.Copy(io.Discard, output)
		succeed(h.t, cmd.Wait())
	})
	return &lineServer{h.t, cmd, input, bufio.NewReader(output)}
}

// ask sends a line, and returns the first reply that is not a frame of output.
func (s *lineServer) ask(line string) string {
	s.t.Helper()
	s.send(line)
	for {
		reply, err := s.replies.ReadBytes('\n')
		succeed(s.t, err)
		if !bytes.Contains(reply, []byte(`"frame":`)) {
			return string(reply)
		}
	}
}

func (s *lineServer) send(line string) {
	s.t.Helper()
	_, err := io.WriteString(s.input, line+"\n")
	succeed(s.t, err)
}

func expectIn(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("want %q in %.500q", want, text)
	}
}

func TestRPCHoldsNeitherOutputNorFiles(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("job", "--network", "none")
	rpc := h.startLineServer("rpc", "1")
	const command = floodOfNULs + "; truncate -s 96M large"
	ran := rpc.ask(`{"id":1,"method":"exec","params":{"name":"job","args":["sh","-c","` + command + `"]}}`)
	expectIn(t, ran, `"exitCode":0`)
	read := rpc.ask(`{"id":2,"method":"readFile","params":{"name":"job","path":"large"}}`)
	expect(t, "the read", read, `{"id":2}`+"\n")
	expectPeakBelow(t, peakMiB(rpc.cmd.Process.Pid), 40)
}

func TestMCPTakesLittleMemoryForOutputOrAListing(t *testing.T) {
	t.Parallel()
	const makeLinks = `python3 -c 'import os\nfor i in range(20000): os.link(\"l\", str(i), follow_symlinks=False)'`
	for name, test := range map[string]struct {
		maxOutput, command, want string
		limitMiB                 int
	}{
		"output":  {"1MiB", floodOfNULs, `"truncated":true`, 160},
		"listing": {"32KiB", "ln -s $(printf %4000s | tr ' ' x) l; " + makeLinks, `"exitCode":0`, 48},
	} {
		t.Run(name, func(t *testing.T) {
			mcp := newHost(t).startMCP("2025-06-18", "--max-output", test.maxOutput)
			expectIn(t, mcp.ask(toolCall(1, "run_command", `{"command":"`+test.command+`"}`)), test.want)
			expectIn(t, mcp.ask(toolCall(2, "list_files", `{}`)), `"entries"`)
			expectPeakBelow(t, peakMiB(mcp.cmd.Process.Pid), test.limitMiB)
		})
	}
}
