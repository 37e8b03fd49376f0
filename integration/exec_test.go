//go:build integration

package integration

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// running is a CLI call whose command has printed its first line.
type running struct {
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr bytes.Buffer
}

func (h *host) background(args ...string) *running {
	h.t.Helper()
	r := &running{cmd: h.command(args...)}
	r.cmd.Stderr = &r.stderr
	stdout, err := r.cmd.StdoutPipe()
	if err == nil {
		err = r.cmd.Start()
	}
	if err != nil {
		h.t.Fatal(err)
	}
	timer := time.AfterFunc(patience, func() { _ = r.cmd.Process.Kill() })
	h.t.Cleanup(func() { timer.Stop() })
	r.stdout = bufio.NewReader(stdout)
	if _, err := r.stdout.ReadString('\n'); err != nil {
		h.t.Fatal(r.wait())
	}
	return r
}

func (r *running) signal(signal syscall.Signal) { _ = r.cmd.Process.Signal(signal) }

func (r *running) wait() result {
	rest, _ := io.ReadAll(r.stdout)
	_ = r.cmd.Wait()
	return result{r.cmd.Args[1:], string(rest), r.stderr.String(), r.cmd.ProcessState.ExitCode()}
}

func (h *host) onlyTheAgentRuns() bool { return len(h.processes()) == 1 }

func TestExecExitsAsAShellWould(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	h.fails(7, "", "exec", "box", "sh", "-c", "exit 7")
	h.fails(143, "signal 15", "exec", "box", "--", "sh", "-c", "kill $$")
	h.fails(124, "timeout", "exec", "--timeout", "50ms", "box", "sleep", "300")
	h.fails(127, "command not found", "exec", "box", "no-such-program")
	h.fails(127, "or run sh -c", "exec", "box", "echo hi")
	h.fails(126, "permission denied", "exec", "box", "/etc/passwd")
	h.fails(125, "cannot work in", "exec", "--workdir", "/nowhere", "box", "true")
	h.fails(3, "", "run", "--network", "none", "--", "sh", "-c", "exit 3")
	expect(t, "sandboxes after run", strings.Count(h.ok("ls"), "\n"), 1)
}

func TestExecPassesTextAsItIs(t *testing.T) {
	h := newHost(t)
	h.env = []string{"PASSED=on"}
	h.create("box", "--network", "none", "--env", "A=sandbox", "--env", "B=sandbox")
	expect(
		t,
		"arguments",
		h.ok("exec", "box", "printf", "[%s]", "", "a b", "$HOME", "--json", "\xff"),
		"[][a b][$HOME][--json][\xff]",
	)
	expect(
		t,
		"variables",
		h.ok("exec", "-e", "B= x,y=z ", "-e", "PASSED", "box", "sh", "-c", `echo "$A|$B|$PASSED"`),
		"sandbox| x,y=z |on",
	)
	h.sh("box", `mkdir "my dir"; echo out >/dev/stdout; echo err >/dev/stderr`)
	expect(t, "folder", h.ok("exec", "-w", "my dir", "box", "pwd"), "/workspace/my dir")
	expect(t, "stdin without -i", h.runWithInput("unread", "exec", "box", "cat").stdout, "")
}

func TestExecCannotStartInTheAgentsFolders(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	for fd := range 24 {
		h.fails(125, "cannot work in", "exec", "--workdir", fmt.Sprintf("/proc/self/fd/%d", fd), "box", "true")
	}
}

func TestExecStreamsWholeAndInOrder(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	const size = 192 << 20
	sent, received := sha256.New(), sha256.New()
	cmd := h.command("exec", "-i", "box", "cat")
	cmd.Stdin, cmd.Stdout = io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{}), size), sent), received
	err := cmd.Run()
	if err != nil || !bytes.Equal(sent.Sum(nil), received.Sum(nil)) {
		t.Errorf("the output differs from the input: %v", err)
	}
	if peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10; peak > size/2 {
		t.Errorf("the CLI took %d bytes to stream %d", peak, size)
	}

	mixed, err := h.command("exec", "box", "sh", "-c", "for i in $(seq 500); do echo out; echo err >&2; done").
		CombinedOutput()
	if err != nil || string(mixed) != strings.Repeat("out\nerr\n", 500) {
		t.Errorf("stdout and stderr on one pipe lost their order: %v", err)
	}
	end := h.exec("box", "sh", "-c", "yes | head -c 9000000; echo small >&2")
	if len(end.Stdout) != 8<<20 || !end.StdoutTruncated || end.Stderr != "small\n" || end.StderrTruncated ||
		end.ExitCode != 0 {
		t.Errorf("--json held %d bytes, truncated: %v; stderr %q", len(end.Stdout), end.StdoutTruncated, end.Stderr)
	}
}

func TestBackgroundProcessNeitherStallsExecNorDiesOfItsPipe(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	h.sh("box", "(until test -e go; do sleep 0.02; done; seq 50000 && touch survived) &")
	h.sh("box", "touch go")
	eventually(
		t,
		"it has written to its old stdout",
		func() bool { return h.run("exec", "box", "test", "-e", "survived").code == 0 },
	)
	h.sh("box", "timeout 100 yes &")
}

func TestClosedOutputEndsTheCommand(t *testing.T) {
	h := newHost(t)
	cmd := h.command("run", "--network", "none", "--timeout", "100s", "yes")
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("could not start")
	}
	_, _ = stdout.Read(make([]byte, 1))
	stdout.Close()
	_ = cmd.Wait()
	expect(t, "status", cmd.ProcessState.ExitCode(), 141)
	h.checkNoLeaks()
}

func TestSignalsAreForwarded(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	const linger = "rounds=$(seq 3000); setsid sleep 300 & echo ready; for i in $rounds; " +
		"do sleep 0.1 & wait $!; done" // a signal must not find seq running

	r := h.background(
		"exec",
		"box",
		"sh",
		"-c",
		"trap 'echo usr1; exit 5' USR1; echo ready; for i in $(seq 3000); do sleep 0.1; done",
	)
	r.signal(syscall.SIGUSR1)
	got := r.wait()
	if got.code != 5 || got.stdout != "usr1\n" {
		t.Error(got)
	}
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		r := h.background("exec", "box", "sh", "-c", linger)
		r.signal(signal)
		expect(t, "status after "+signal.String(), r.wait().code, code)
		eventually(t, "the whole tree has gone after "+signal.String(), h.onlyTheAgentRuns)
	}

	r = h.background("exec", "box", "sh", "-c", "trap 'echo no' INT; "+linger)
	r.signal(syscall.SIGINT)
	_, _ = r.stdout.ReadString('\n')
	r.signal(syscall.SIGINT)
	got = r.wait()
	if got.code != 137 || !strings.Contains(got.stderr, "cancelled") || !h.onlyTheAgentRuns() {
		t.Errorf("after a second Ctrl-C: %v", got)
	}
}

func TestCommandSaysWhatEndedItsSandbox(t *testing.T) {
	h := newHost(t)
	for reason, call := range map[string][]string{
		"stopped": {"stop", "box"},
		"rebuilt": {"create", "box", "--pids", "600"},
		"removed": {"rm", "box"},
	} {
		h.create("box", "--network", "none")
		r := h.background("exec", "box", "sh", "-c", "echo ready; exec sleep 300")
		h.ok(call...)
		got := r.wait()
		if got.code < 128 || !strings.HasPrefix(got.stderr, "nativesandbox: "+reason+": ") {
			t.Errorf("want %s: %v", reason, got)
		}
	}
}

func TestStopLetsProcessesFinish(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	r := h.background("exec", "box", "sh", "-c", "trap 'echo saved >file; exit' TERM; echo ready; sleep 300 & wait")
	h.ok("stop", "box")
	r.wait()
	expect(t, "file", h.sh("box", "cat file"), "saved")
}

func TestKilledRunEndsItsSandbox(t *testing.T) {
	h := newHost(t)
	r := h.background("run", "sh", "-c", "echo ready; sleep 300")
	expect(t, "sweep while its owner lives", h.ok("sweep"), "nothing to reclaim")
	r.signal(syscall.SIGKILL)
	r.wait()
	eventually(t, "its processes have gone", func() bool { return len(h.processes()) == 0 })
	h.ok("run", "--network", "none", "true")
	h.checkNoLeaks()
}

func TestDockersHabitsGetAdvice(t *testing.T) {
	h := newHost(t)
	h.fails(125, "always removes", "run", "--rm", "true")
	h.fails(2, "--mount HOST:PATH", "create", "box", "--volume=a:/b")
	h.fails(125, "set it with `nativesandbox create`", "exec", "--memory=1g", "box", "true")
	h.fails(127, "run --image debian:12 -- CMD", "run", "--network", "none", "debian:12", "true")
}
