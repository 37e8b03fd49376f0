//go:build integration

package integration

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// screen collects what a terminal shows.
type screen struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (s *screen) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.Write(data)
}

func (s *screen) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.String()
}

func TestKernelInteractiveShell(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	cmd := h.command("exec", "-it", "box", "sh")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 100})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	var shown screen
	go func() { _, _ = terminal.WriteTo(&shown) }()
	defer func() { t.Logf("the terminal showed %q", shown.String()) }()
	enter := func(keys, want string) {
		t.Helper()
		_, _ = terminal.WriteString(keys)
		eventually(t, "the terminal shows "+want, func() bool { return strings.Contains(shown.String(), want) })
	}
	enter("", "# ")
	eventually(t, "the terminal is raw", func() bool { return !echoes(terminal) })
	enter("stty size; tty\r", "30 100\r\n/dev/pts/0\r\n")
	if err := pty.Setsize(terminal, &pty.Winsize{Rows: 40, Cols: 120}); err != nil {
		t.Fatal(err)
	}
	enter(`while [ "$(stty size)" = "30 100" ]; do sleep 0.05; done; stty size`+"\r", "40 120\r\n")
	enter("sh -c 'echo $((6*7))th; exec sleep 300'\r", "42th")
	enter("\x03", "^C\r\n# ")
	enter("echo status $?; exit 9\r", "status 130")
	_ = cmd.Wait()
	expect(t, "status", cmd.ProcessState.ExitCode(), 9)
	expect(t, "the terminal is as it was", echoes(terminal), true)
}

func echoes(terminal *os.File) bool {
	modes, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
	return err == nil && modes.Lflag&unix.ECHO != 0
}

func TestTerminalOutputArrivesWhole(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	for range 5 {
		lines := strings.Split(h.ok("exec", "-t", "box", "seq", "20000"), "\r\n")
		expect(t, "lines", len(lines), 20000)
	}
	if r := h.runWithInput(
		"piped\n",
		"exec",
		"-it",
		"box",
		"wc",
		"-c",
	); r.code != 0 ||
		!strings.HasSuffix(r.stdout, "6\r\n") {
		t.Error(r)
	}
}

func TestInputOnATerminalEndsThoughItsLastLineDoesNot(t *testing.T) {
	t.Parallel()
	r := newHost(t).runWithInput("one\ntwo", "run", "-it", "--network", "none", "--timeout", "2m", "wc", "-c")
	expect(t, "status", r.code, 0)
	expectIn(t, r.stdout, "7\r\n")
}

func TestInputThatBreaksOffIsNotTakenForWhole(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	withInput := func(call, redirection string) string {
		return h.tool("", "sh", "-c", "nativesandbox "+call+" "+redirection+" 2>&1; echo status $?")
	}
	const unreadable = "</"
	expectIn(t, withInput("exec -i box cat", unreadable), "is a directory\nstatus 125")
	expect(t, "as under nohup", withInput("exec -i box cat", "0>/dev/null"), "status 0\n")

	id := h.ok("exec", "-di", "box", "cat")
	expectIn(t, withInput("attach --close-stdin box "+id, unreadable), "is a directory\nstatus 125")
	expect(t, "the rest", h.runWithInput("rest", "attach", "--close-stdin", "box", id).stdout, "rest")
}

func TestOutputCannotCommandTheCallersTerminal(t *testing.T) {
	h := newHost(t)
	const output = "\x1b[31mred\x1b]52;c;ZXZpbA==\x07"
	script := t.TempDir() + "/main.js"
	succeed(t, os.WriteFile(script, fmt.Appendf(nil, "console.log(%q)", output), 0o644))
	for _, call := range [][]string{
		{"run", "--network", "none", "printf", output},
		{"js", script},
	} {
		cmd := h.command(call...)
		terminal, err := pty.Start(cmd)
		succeed(t, err)
		shown, _ := io.ReadAll(terminal) // a terminal ends with EIO
		succeed(t, cmd.Wait(), terminal.Close())
		if !strings.HasPrefix(string(shown), "\x1b[31mred\\x1b]52;") {
			t.Errorf("%s showed %q", call[0], shown)
		}
	}
	expect(t, "in a pipe", h.ok("run", "--network", "none", "printf", output), output)
}
