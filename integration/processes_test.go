//go:build integration

package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// detach starts a script in the sandbox "box", and returns its id.
func (h *host) detach(script string, flags ...string) string {
	h.t.Helper()
	return h.ok(append(append([]string{"exec", "-d"}, flags...), "box", "sh", "-c", script)...)
}

func (h *host) awaitLog(id, text string) {
	h.t.Helper()
	eventually(h.t, "the log has "+text, func() bool { return strings.Contains(h.ok("logs", "box", id), text) })
}

func (h *host) detached() []api.ProcessInfo {
	h.t.Helper()
	return jsonOf[[]api.ProcessInfo](h, "ps", "box", "--json")
}

func TestADetachedProcessIsFoundAgainByAnyClient(t *testing.T) {
	h := newHost(t)
	h.offline("box")
	expect(t, "none yet", h.ok("ps", "box", "--json"), "[]")
	const script = "cat; echo $A; echo err >/dev/stderr; until [ -e go ]; do sleep 0.02; done; echo last; exit 7"
	id := h.detach(script, "--env", "A=first")
	h.awaitLog(id, "first")
	listed := h.detached()[0]
	expect(t, "listed", fmt.Sprint(listed.ID, listed.Running, listed.Args[2]), fmt.Sprint(id, true, script))

	followed := make(chan result)
	go func() { followed <- h.run("logs", "-f", "box", id) }()
	h.sh("box", "touch go")
	expect(t, "wait", h.run("wait", "box", id).code, 7)
	for _, r := range []result{<-followed, h.run("logs", "box", id)} {
		expect(t, "logs", fmt.Sprintf("%d %q %q", r.code, r.stdout, r.stderr), `0 "first\nlast\n" "err\n"`)
	}
	expect(t, "wait again", jsonOf[ending](h, "wait", "box", id, "--json").ExitCode, 7)
	expect(t, "logs as JSON", jsonOf[ending](h, "logs", "box", id, "--json").Stdout, "first\nlast\n")
	expect(t, "the table", strings.Contains(h.ok("ps", "box"), "exited (7)"), true)

	h.fails(127, "command not found", "exec", "-d", "box", "no-such-program")
	h.fails(125, "has no process", "wait", "box", "nope")
	h.fails(1, "has no process", "logs", "box", "nope")
	h.fails(2, "there is no signal", "kill", "--signal", "LOUD", "box", id)
	h.fails(2, "nativesandbox stop", "kill", "box")
	expect(t, "entries", len(h.detached()), 1)
}

func TestKernelDetachedProcessEndsWithAName(t *testing.T) {
	h := newHost(t)
	h.offline("box")
	endingOf := func(id string) string {
		ended := jsonOf[ending](h, "wait", "--json", "box", id)
		return fmt.Sprint(ended.Reason, " ", ended.ExitCode)
	}
	expect(t, "a timeout", endingOf(h.detach("sleep 300", "--timeout", "50ms")), "timeout 124")

	id := h.detach("exec sleep 300")
	h.ok("kill", "-s", "term", "box", id)
	expect(t, "a signal", endingOf(id), "signal 143")

	id = h.detach("setsid sleep 300 & echo up; wait")
	h.awaitLog(id, "up")
	h.ok("pause", "box")
	h.fails(1, "is paused", "kill", "box", id)
	h.awaitLog(id, "up")
	h.ok("resume", "box")
	h.ok("kill", "box", id)
	expect(t, "a kill", endingOf(id), "cancelled 137")

	id = h.detach("(until [ -e go ]; do sleep 0.02; done; echo late; exec sleep 300) &")
	expect(t, "one that leaves a child", endingOf(id), "exited 0")
	h.sh("box", "touch go")
	h.awaitLog(id, "late")
	h.ok("kill", "box", id)
	eventually(t, "nothing is left", func() bool { return h.run("exec", "box", "pgrep", "sleep").code == 1 })
}

func TestAStopEndsDetachedProcessesAndForgetsThem(t *testing.T) {
	h := newHost(t)
	sb := h.offline("box")
	process, err := sb.StartDetached(t.Context(), shell("echo up; exec sleep 300"))
	succeed(t, err)
	var shown screen
	followed := make(chan sandbox.LogResult)
	go func() {
		read, _ := process.Logs(t.Context(), sandbox.LogOptions{Stdout: &shown, Follow: true})
		followed <- read
	}()
	eventually(t, "it is followed", func() bool { return shown.String() == "up\n" })
	succeed(t, sb.Stop(t.Context()))
	if read := <-followed; read.Result == nil || read.Result.Reason != sandbox.ReasonStopped {
		t.Errorf("got %+v", read)
	}
	expect(t, "entries", len(h.detached()), 0)
	h.fails(125, "forgets its processes", "wait", "box", process.ID())
	expect(t, "asking starts nothing", sb.Info().State, sandbox.StateStopped)
	h.detach("true")
	_, err = process.Info(t.Context())
	expect(t, "the old id", errors.Is(err, sandbox.ErrNoProcess), true)
}

func TestADetachedProcessOutlivesItsContextsAndTakesInput(t *testing.T) {
	h := newHost(t)
	sb := h.offline("box")
	ctx, cancel := context.WithCancel(t.Context())
	process, err := sb.StartDetached(ctx, sandbox.Command{Args: []string{"cat"}, KeepStdin: true})
	succeed(t, err)
	input, err := process.OpenInput(ctx)
	succeed(t, err)
	_, err = io.WriteString(input, "one\n")
	succeed(t, err, input.Close())
	cancel()
	_, err = process.Wait(ctx)
	expect(t, "a cancelled wait", errors.Is(err, context.Canceled), true)

	r := h.runWithInput("two\n", "attach", "--close-stdin", "box", process.ID())
	expect(t, "attach", fmt.Sprint(r.code, r.stdout), "0one\ntwo\n")
	var rest bytes.Buffer
	read, err := process.Logs(t.Context(), sandbox.LogOptions{Stdout: &rest, Offset: 4})
	succeed(t, err)
	expect(t, "from an offset", fmt.Sprint(rest.String(), read.NextOffset), "two\n8")
	_, err = process.OpenInput(t.Context())
	expect(t, "input after the end", errors.Is(err, sandbox.ErrNoInput), true)
}

func TestAttachLeavesAShellAndComesBack(t *testing.T) {
	h := newHost(t)
	h.offline("box")
	id := h.ok("exec", "-dit", "box", "sh")
	attach := func(keys, want, lastKeys string) int {
		cmd := h.command("attach", "box", id)
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 30, Cols: 100})
		succeed(t, err)
		defer terminal.Close()
		var shown screen
		go func() { _, _ = terminal.WriteTo(&shown) }()
		eventually(t, "the terminal is raw", func() bool { return !echoes(terminal) })
		_, _ = terminal.WriteString(keys)
		eventually(t, "the terminal shows "+want, func() bool { return strings.Contains(shown.String(), want) })
		_, _ = terminal.WriteString(lastKeys)
		_ = cmd.Wait()
		expect(t, "the terminal is as it was", echoes(terminal), true)
		return cmd.ProcessState.ExitCode()
	}
	expect(t, "leaving", attach("kept=9; stty size\r", "30 100", "\x10\x11"), 0)
	expect(t, "the shell's status", attach(`printf '\033]52;c;\007'`+"\r", `\x1b]52;`, "exit $kept\r"), 9)

	cmd := h.command("logs", "box", id)
	terminal, err := pty.Start(cmd)
	succeed(t, err)
	shown, _ := io.ReadAll(terminal) // a terminal ends with EIO
	succeed(t, cmd.Wait(), terminal.Close())
	expect(t, "logs spells out a command to the terminal", strings.Contains(string(shown), `\x1b]52;`), true)
}

func TestAFloodOfOutputIsBoundedAndSaysWhatWasDropped(t *testing.T) {
	h := newHost(t)
	sb := h.offline("box")
	quiet := h.detach("echo quiet")
	var floods []string
	for range 24 {
		floods = append(floods, h.detach("head -c 2000000 /dev/zero; echo end"))
	}
	kept := 0
	for _, id := range floods {
		h.ok("wait", "box", id)
	}
	for _, id := range floods {
		r := h.fails(0, "of output was dropped", "logs", "box", id)
		expect(t, "has its end", strings.HasSuffix(r.stdout, "\x00end\n"), true)
		read := jsonOf[api.LogsRead](h, "logs", "--json", "box", id)
		expect(t, "kept and dropped", int64(len(r.stdout))+read.DroppedBytes, 2000004)
		kept += len(r.stdout)
	}
	expect(t, "within the total", kept <= 16<<20, true)
	expect(t, "the quiet one", h.ok("logs", "box", quiet), "quiet")
	_, peak, _ := strings.Cut(readFile(t, fmt.Sprintf("/proc/%d/status", sb.Info().AgentPID)), "VmHWM:")
	kibibytes, err := strconv.Atoi(strings.Fields(peak)[0])
	if err != nil || kibibytes > 40<<10 {
		t.Errorf("the agent took %d KiB: %v", kibibytes, err)
	}
}

func TestAFullProcessTableForgetsOnlyWhatHasEnded(t *testing.T) {
	h := newHost(t)
	sb := h.offline("box")
	sleep := sandbox.Command{Args: []string{"sleep", "300"}}
	var last *sandbox.Detached
	for range 128 {
		var err error
		last, err = sb.StartDetached(t.Context(), sleep)
		succeed(t, err)
	}
	h.fails(125, "128 detached processes", "exec", "-d", "box", "true")
	succeed(t, last.Kill(t.Context()))
	h.detach("true # " + strings.Repeat("long", 10_000))
	listed := h.detached()
	expect(t, "entries", len(listed), 128)
	expect(t, "a long command is cut", len(listed[127].Args[2]) < 1100, true)
	h.fails(1, "has no process", "logs", "box", last.ID())
}

func TestAnAgentOfTheLastReleaseSaysHowToGetDetachedProcesses(t *testing.T) {
	h := newHost(t)
	h.released("create", "box", "--network", "none")
	expect(t, "entries", len(h.detached()), 0)
	h.fails(125, "nativesandbox stop box", "exec", "-d", "box", "true")
	h.ok("stop", "box")
	h.ok("wait", "box", h.detach("true"))
}
