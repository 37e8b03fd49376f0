//go:build integration

package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

func (h *host) awaitState(name string, state sandbox.State) {
	h.t.Helper()
	eventually(h.t, name+" is "+string(state), func() bool { return h.inspect(name).State == state })
}

func TestIdleSandboxStopsAndComesBack(t *testing.T) {
	h := newHost(t)
	id := h.create("box", "--idle-timeout", "200ms").ID
	h.sh("box", "echo workspace >file; echo overlay >/etc/file; (until test -e done; do sleep 0.05; done) &")
	time.Sleep(500 * time.Millisecond)
	expect(t, "state with a background process", h.inspect("box").State, sandbox.StateRunning)
	h.sh("box", "touch done")
	h.awaitState("box", sandbox.StateStopped)
	eventually(t, "no process of ours is left", func() bool { return len(h.processes()) == 0 })

	expect(t, "files", h.sh("box", "cat file /etc/file; ls /sys/class/net"), "workspace\noverlay\neth0\nlo")
	h.awaitState("box", sandbox.StateStopped)
	expect(t, "sweep", h.ok("sweep"), "stopped: box")
	expect(t, "cgroups and links after sweep", len(h.cgroups())+len(h.links()), 0)
	again := h.create("box", "--idle-timeout", "1h")
	expect(t, "create", again.Action+" "+again.ID, "reused "+id)
	h.fails(0, "--idle-timeout of 200ms stays in force", "create", "box", "--idle-timeout", "0")
	expect(t, "a shorter timeout", h.create("box", "--idle-timeout", "100ms").Action, "rebuilt")
}

func TestCommandThatMeetsTheIdleDeadlineRunsOnce(t *testing.T) {
	h := newHost(t)
	sb, err := h.manager().
		Create(t.Context(), sandbox.Spec{
			Name: "box", Network: sandbox.NetworkNone, IdleTimeout: 100 * time.Millisecond,
		})
	if err != nil {
		t.Fatal(err)
	}
	const commands = 16
	for i := range commands {
		time.Sleep(98*time.Millisecond + time.Duration(i)*250*time.Microsecond)
		if result, err := sb.Exec(
			t.Context(),
			sandbox.Command{Args: []string{"sh", "-c", "echo >>count"}},
		); err != nil ||
			result.ExitCode != 0 {
			t.Fatalf("%+v, %v", result, err)
		}
	}
	expect(t, "commands run", h.sh("box", "wc -l <count"), "16")
}

func TestLifetimeEndsWhateverRuns(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	h.sh("box", "echo mine >file")
	h.create("box", "--max-lifetime", "2s")
	// On a very slow machine the lifetime is over before the command starts.
	if r := h.run(
		"exec",
		"box",
		"sleep",
		"300",
	); r.code != 137 && r.code != 125 ||
		!strings.Contains(r.stderr, "lifetime") {
		t.Error(r)
	}
	eventually(t, "the agent has gone", func() bool { return len(h.processes()) == 0 })
	expect(t, "state", h.inspect("box").State, sandbox.StateExpired)
	h.fails(125, "past its lifetime", "exec", "box", "true")
	if report := jsonOf[sandbox.SweepReport](
		h,
		"sweep",
		"--json",
	); !slices.Equal(report.Retired, []string{"box"}) ||
		len(h.cgroups()) > 0 {
		t.Errorf("%+v", report)
	}
	expect(t, "reason", h.create("box").Reason, "it was past its lifetime")
	expect(t, "file", readFile(t, h.inspect("box").Workspace+"/file"), "mine\n")
}

func (h *host) offlineHandle(spec sandbox.Spec) *sandbox.Sandbox {
	h.t.Helper()
	spec.Name = "box"
	spec.Network = sandbox.NetworkNone
	sb, err := h.manager().Create(h.t.Context(), spec)
	succeed(h.t, err)
	return sb
}

func stopIfIdle(t *testing.T, sb *sandbox.Sandbox, idleFor time.Duration) bool {
	t.Helper()
	stopped, err := sb.StopIfIdle(t.Context(), idleFor)
	succeed(t, err)
	return stopped
}

func TestStopIfIdleSparesWhatIsInUse(t *testing.T) {
	h := newHost(t)
	sb := h.offlineHandle(sandbox.Spec{})
	expect(t, "stopped soon after a call", stopIfIdle(t, sb, time.Hour), false)

	command := h.background("exec", "box", "sh", "-c", "echo ready; sleep 300")
	expect(t, "stopped under another process's command", stopIfIdle(t, sb, 0), false)
	command.signal(syscall.SIGTERM)
	command.wait()

	h.ok("pause", "box")
	expect(t, "stopped while paused", stopIfIdle(t, sb, 0), false)
	h.ok("resume", "box")

	h.sh("box", "echo kept >/etc/file; setsid sleep 300 >/dev/null 2>&1 &")
	expect(t, "stopped under a background job", stopIfIdle(t, sb, 0), false)
	h.sh("box", "kill -9 -1")

	// It is asked far more often than that, so this ends only if asking is not use.
	eventually(t, "it is stopped", func() bool { return stopIfIdle(t, sb, 500*time.Millisecond) })
	expect(t, "state", sb.Info().State, sandbox.StateStopped)
	expect(t, "processes and cgroups", len(h.processes())+len(h.cgroups()), 0)
	expect(t, "stopped twice", stopIfIdle(t, sb, 0), false)
	expect(t, "file", h.sh("box", "cat /etc/file"), "kept")
}

func TestEveryCallRestartsTheIdleClock(t *testing.T) {
	h := newHost(t)
	sb := h.offlineHandle(sandbox.Spec{})
	for _, call := range [][]string{
		{"create", "box"}, {"cp", "box:/etc/hostname", t.TempDir()},
		{"update", "box", "--pids", "99"}, {"resume", "box"},
	} {
		if call[0] == "resume" {
			h.ok("pause", "box")
		}
		time.Sleep(300 * time.Millisecond)
		began := time.Now()
		h.ok(call...)
		const idleFor = 250 * time.Millisecond
		if stopIfIdle(t, sb, idleFor) && time.Since(began) < idleFor {
			t.Errorf("stopped right after %s", call[0])
		}
		h.sh("box", "true")
	}
}

func TestAskingDoesNotPutOffTheIdleTimeout(t *testing.T) {
	h := newHost(t)
	sb := h.offlineHandle(sandbox.Spec{IdleTimeout: 300 * time.Millisecond})
	eventually(t, "it stops by itself", func() bool {
		stopIfIdle(t, sb, time.Hour)
		return sb.Info().State == sandbox.StateStopped
	})
}

func TestCommandThatMeetsStopIfIdleRunsOnce(t *testing.T) {
	h := newHost(t)
	sb := h.offlineHandle(sandbox.Spec{})
	const commands = 30
	for i := range commands {
		var asking sync.WaitGroup
		asking.Go(func() {
			if _, err := sb.StopIfIdle(t.Context(), 0); err != nil {
				t.Error(err)
			}
		})
		time.Sleep(time.Duration(i) * 20 * time.Microsecond)
		result, err := sb.Exec(t.Context(), sandbox.Command{Args: []string{"sh", "-c", "echo >>count"}})
		asking.Wait()
		if err != nil || result.Reason != sandbox.ReasonExited || result.ExitCode != 0 {
			t.Fatalf("%+v, %v", result, err)
		}
	}
	expect(t, "commands run", h.sh("box", "wc -l <count"), fmt.Sprint(commands))
}

// Ending a sandbox freezes it for a moment, which must not look like a pause.
func TestASandboxThatIsBeingStoppedIsNeverCalledPaused(t *testing.T) {
	h := newHost(t)
	sb := h.offline("box")
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for ctx.Err() == nil {
				_, err := sb.Exec(t.Context(), shell("sleep 5 >/dev/null 2>&1 &"))
				if errors.Is(err, sandbox.ErrPaused) || sb.Info().State == sandbox.StatePaused {
					t.Errorf("it was called paused: %v", err)
					return
				}
			}
		})
	}
	for range 25 {
		eventually(t, "it runs", func() bool { return t.Failed() || sb.Info().State == sandbox.StateRunning })
		if err := sb.StopWithin(t.Context(), 0); err != nil {
			t.Error(err)
		}
	}
	cancel()
	clients.Wait()
}

func TestASandboxIsIdleAsSoonAsItsKilledCommandHasEnded(t *testing.T) {
	h := newHost(t)
	sb := h.offline("box")
	for range 10 {
		var shown screen
		command := shell("for i in 1 2 3 4 5 6 7 8; do sleep 300 & done; echo up; wait")
		command.Stdout = &shown
		process, err := sb.Start(t.Context(), command)
		succeed(t, err)
		eventually(t, "it runs", func() bool { return shown.String() != "" })
		succeed(t, process.Kill())
		_, err = process.Wait()
		succeed(t, err)
		stopped, err := sb.StopIfIdle(t.Context(), 0)
		succeed(t, err)
		expect(t, "stopped", stopped, true)
	}
}
