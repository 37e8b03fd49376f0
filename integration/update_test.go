//go:build integration

package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// limitsInside returns memory.max, cpu.max, pids.max and the KiB of /dev/shm, as a workload reads them.
func (h *host) limitsInside(name string) string {
	h.t.Helper()
	return h.sh(name, "cd /sys/fs/cgroup; echo $(cat memory.max cpu.max pids.max; df --output=size /dev/shm | sed 1d)")
}

func spellLimits(limits sandbox.Limits) string {
	return fmt.Sprint(limits.MemoryBytes, int(limits.CPUs*100000), 100000, limits.Pids, limits.ShmBytes>>10)
}

// startJob leaves a process in the background, and returns a check that the same one still runs.
func (h *host) startJob(name string) (checkAlive func()) {
	h.t.Helper()
	pid := h.sh(name, "sleep 3000 >/dev/null 2>&1 & echo $!")
	return func() {
		h.t.Helper()
		h.sh(name, "grep -q 3000 /proc/"+pid+"/cmdline")
	}
}

// buildFile is the path of a file in the folder of a sandbox's build.
func (h *host) buildFile(name, file string) string {
	return filepath.Join(h.root, "sandboxes", name, "builds", h.inspect(name).ID, file)
}

func TestKernelUpdateRaisesAndLowersLimits(t *testing.T) {
	h := newHost(t)
	id := h.create("box", "--network", "none", "--read-only").ID
	checkAlive := h.startJob("box")
	for _, c := range []struct{ flags, inside, tmp string }{
		{"--memory 1GiB --cpus 1.5 --pids 600", "1073741824 150000 100000 600 65536", "524288"},
		{"--memory 64MiB --cpus 0.5", "67108864 50000 100000 600 32768", "32768"},
		{"--pids 32 --shm-size 48MiB", "67108864 50000 100000 32 49152", "32768"},
	} {
		updated := jsonOf[sandbox.Info](h, strings.Fields("update box --json "+c.flags)...)
		expect(t, "limits reported after "+c.flags, spellLimits(updated.Limits), c.inside)
		expect(t, "limits inside after "+c.flags, h.limitsInside("box"), c.inside)
		expect(t, "/tmp after "+c.flags, h.sh("box", "df --output=size /tmp | sed 1d"), c.tmp)
	}
	hog := h.exec("box", "dd", "if=/dev/zero", "of=/dev/null", "bs=128M", "count=1")
	expect(t, "a hog under the lowered limit", hog.Reason, "oom")
	again := h.create("box")
	expect(t, "create afterwards", again.Action+" "+again.ID, "reused "+id)
	h.fails(0, "no new one starts", "update", "box", "--pids", "1")
	h.fails(125, "pids limit of 1", "exec", "box", "true")
	h.ok("update", "box", "--pids", "32")
	checkAlive()
}

func TestKernelUpdateTakesNoMemoryThatIsInUse(t *testing.T) {
	h := newHost(t)
	h.limited("box", "memory.max", "268435456", "--memory", "256MiB")
	before := h.limitsInside("box")
	// dd keeps its buffer while it waits for the reader.
	holder := h.background("exec", "box", "sh", "-c",
		"dd if=/dev/zero bs=80M count=1 | { head -c 1 >/dev/null; echo ready; sleep 300; }")
	h.fails(1, "is in use", "update", "box", "--memory", "32MiB", "--pids", "99", "--env", "A=1")
	expect(t, "limits inside", h.limitsInside("box"), before)
	expect(t, "limits recorded", spellLimits(h.inspect("box").Limits), before)
	expect(t, "the holder and the variable", h.sh("box", `grep -lx dd /proc/[0-9]*/comm | wc -l; echo "$A"`), "1")
	holder.signal(syscall.SIGTERM)
	holder.wait()

	h.sh("box", "head -c 40M /dev/zero >/dev/shm/file")
	h.fails(1, "resize /dev/shm", "update", "box", "--memory", "64MiB")
	expect(t, "limits inside", h.limitsInside("box"), before)
	h.ok("update", "box", "--memory", "64MiB", "--shm-size", "48MiB")
}

func TestUpdateFreesThePageCacheToLowerMemory(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	h.sh("box", "head -c 64M /dev/zero >file; sync file")
	require(t, h.sh("box", "stat -f -c %T .") != "tmpfs", "a temporary folder on a disk")
	h.ok("update", "box", "--memory", "32MiB")
	expect(t, "limit", h.sh("box", "cat /sys/fs/cgroup/memory.max"), "33554432")
}

func TestUpdateLeavesAMountedTmpAlone(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none", "--read-only", "--mount", t.TempDir()+":/tmp")
	size := h.sh("box", "df --output=size /tmp")
	h.ok("update", "box", "--memory", "64MiB")
	expect(t, "size", h.sh("box", "df --output=size /tmp"), size)
}

func TestUpdateWorksOnPausedAndStoppedSandboxes(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	checkAlive := h.startJob("box")
	h.ok("pause", "box")
	paused := jsonOf[sandbox.Info](h, "update", "box", "--json", "--memory", "64MiB", "--idle-timeout", "1h")
	expect(t, "state", paused.State, sandbox.StatePaused)
	h.ok("resume", "box")
	checkAlive()
	expect(t, "limits", h.limitsInside("box"), "67108864 100000 100000 512 32768")

	h.ok("stop", "box")
	stopped := jsonOf[sandbox.Info](h, "update", "box", "--json", "--cpus", "0.5", "--network", "bridge")
	expect(t, "state", stopped.State, sandbox.StateStopped)
	expect(t, "limits", h.limitsInside("box"), "67108864 50000 100000 512 32768")
	expect(t, "links", h.sh("box", "ls /sys/class/net"), "eth0\nlo")
}

func TestOlderHandlesSeeAnUpdate(t *testing.T) {
	h := newHost(t)
	const lifetime = 3 * time.Second
	sb, err := h.manager().Create(t.Context(), sandbox.Spec{
		Name: "box", Network: sandbox.NetworkNone, Env: []string{"A=old", "B=kept", "C=gone"}, MaxLifetime: lifetime,
	})
	succeed(t, err)
	h.ok("update", "box", "--max-lifetime", "0", "--env", "A=new", "--unset-env", "C", "--pids", "77")
	checkAlive := h.startJob("box")
	output := func() string {
		var out strings.Builder
		script := `echo "$A $B ${C-unset} $(cat /sys/fs/cgroup/pids.max)"`
		_, err := sb.Exec(t.Context(), sandbox.Command{Args: []string{"sh", "-c", script}, Stdout: &out})
		succeed(t, err)
		return out.String()
	}
	time.Sleep(time.Until(sb.Info().CreatedAt.Add(lifetime + 200*time.Millisecond)))
	expect(t, "state past the lifted lifetime", sb.Info().State, sandbox.StateRunning)
	checkAlive()
	expect(t, "variables and limit", output(), "new kept unset 77\n")
	succeed(t, sb.Stop(t.Context()))
	expect(t, "after the old handle started it again", output(), "new kept unset 77\n")
}

func TestUpdateSetsLifetimes(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	h.ok("update", "box", "--idle-timeout", "100ms")
	h.awaitState("box", sandbox.StateStopped)
	h.startJob("box")
	h.ok("update", "box", "--idle-timeout", "0")
	h.sh("box", "kill -9 -1")
	time.Sleep(300 * time.Millisecond)
	expect(t, "state past the lifted timeout", h.inspect("box").State, sandbox.StateRunning)

	h.startJob("box")
	h.fails(2, "at once", "update", "box", "--max-lifetime", "100ms")
	soon := time.Since(h.inspect("box").CreatedAt) + 2*time.Second
	h.ok("update", "box", "--max-lifetime", soon.String())
	eventually(t, "the agent has ended it", func() bool { return len(h.processes()) == 0 })
}

func TestUpdateRefusesAWrongCall(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none", "--shm-size", "128MiB")
	before := h.ok("inspect", "box", "--json")
	for flags, text := range map[string]string{
		"":                          "something to change",
		"--memory 1KiB":             "out of range",
		"--memory 64MiB":            "shm size",
		"--network host":            "unknown network",
		"--idle-timeout 1ms":        "too short",
		"--unset-env A=1":           "only the variable's name",
		"--env A=1 --unset-env A":   "both set and unset",
		"--image scratch":           "takes a rebuild",
		"--allow-private-net wrong": "--allow-private-net",
	} {
		h.fails(2, text, strings.Fields("update box "+flags)...)
	}
	h.fails(1, "no sandbox is named", "update", "other", "--pids", "9")
	expect(t, "the sandbox", h.ok("inspect", "box", "--json"), before)
}

func TestKilledUpdateIsRepairedWithoutEndingAProcess(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	id := h.create("box", "--network", "none").ID
	checkAlive := h.startJob("box")
	const before, after = "268435456 100000 100000 100 65536 old", "67108864 50000 100000 200 32768 new"
	update := strings.Fields("update box --memory 64MiB --cpus 0.5 --pids 200 --env A=new")
	nextCalls := [][]string{{"create", "box"}, {"sweep"}, {"exec", "box", "true"}, {"ls"}}
	round := 0
	h.killAtEachStep(t, update, func([]string) {
		h.ok("update", "box", "--memory", "256MiB", "--cpus", "1", "--pids", "100", "--env", "A=old")
	}, func(bool) {
		h.ok(nextCalls[round%len(nextCalls)]...)
		round++
		info := h.inspect("box")
		expect(t, "id", info.ID, id)
		expect(t, "limits inside", h.limitsInside("box"), spellLimits(info.Limits))
		got := spellLimits(info.Limits) + " " + h.sh("box", "echo $A")
		if got != before && got != after {
			t.Errorf("half of an update: %s", got)
		}
		checkAlive()
	}, "write CGROUP/work/pids.max", "rename sandboxes/box/record.draft")
}

func TestKilledUpdateKeepsMemoryThatProcessesGrewInto(t *testing.T) {
	const grow = `head -c 2M /dev/zero >/dev/shm/file; echo ready; until test -e go; do sleep 0.02; done
		dd if=/dev/zero bs=80M count=1 | { head -c 1 >/dev/null; echo grown; sleep 300; }`
	for name, c := range map[string]struct{ shm, want string }{
		"one that can be finished": {"8MiB", "268435456 100000 100000 99 8192"},
		"one that must be undone":  {"1MiB", "268435456 100000 100000 512 65536"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.limited("box", "memory.max", "33554432", "--memory", "32MiB")
			grower := h.background("exec", "box", "sh", "-c", grow)
			workspace := h.inspect("box").Workspace
			afterMemory := func(step string) bool { return strings.HasSuffix(step, "/pids.max") }
			killed := h.killAt(afterMemory, "update", "box", "--memory", "256MiB", "--pids", "99", "--shm-size", c.shm)
			expect(t, "killed", killed, true)
			succeed(t, os.WriteFile(workspace+"/go", nil, 0o644))
			line, _ := grower.stdout.ReadString('\n')
			expect(t, "output", line, "grown\n")

			again := h.create("box")
			expect(t, "create", again.Action+" "+spellLimits(again.Limits), "reused "+c.want)
			expect(t, "limits inside", h.limitsInside("box"), c.want)
			expect(t, "the grower", h.sh("box", "grep -lx dd /proc/[0-9]*/comm | wc -l"), "1")
		})
	}
}

func TestKilledChangeOfNetworkLeavesTheOneOnRecord(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	checkAlive := h.startJob("box")
	links := map[sandbox.Network]string{sandbox.NetworkNone: "lo", sandbox.NetworkBridge: "eth0\nlo"}
	for from, to := range map[string]string{"none": "bridge", "bridge": "none"} {
		h.killAtEachStep(t, []string{"update", "box", "--network", to}, func([]string) {
			h.ok("update", "box", "--network", from)
		}, func(bool) {
			checkAlive()
			expect(t, "links", h.sh("box", "ls /sys/class/net"), links[h.inspect("box").Limits.Network])
		})
		expect(t, "network after a whole update", string(h.inspect("box").Limits.Network), to)
	}
}

func TestAnAgentWithoutFeaturesKeepsDoingWhatItCan(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	// This is all that an earlier release noted of its agent.
	noted, err := json.Marshal(map[string]int{"pid": h.inspect("box").AgentPID})
	succeed(t, err)
	succeed(t, os.WriteFile(h.buildFile("box", "agent.json"), noted, 0o600))
	sb, err := h.manager().Get(t.Context(), "box")
	succeed(t, err)

	succeed(t, sb.Update(t.Context(), sandbox.Changes{Memory: units.MiB(64), Env: []string{"A=1"}}))
	h.fails(1, "nativesandbox stop box", "update", "box", "--idle-timeout", "1h", "--memory", "1GiB")
	stopped, err := sb.StopIfIdle(t.Context(), 0)
	if stopped || !errors.Is(err, sandbox.ErrVersion) {
		t.Errorf("StopIfIdle: %v, %v", stopped, err)
	}
	expect(t, "limit and variable", h.sh("box", "echo $(cat /sys/fs/cgroup/memory.max) $A"), "67108864 1")
	h.ok("stop", "box")
	h.sh("box", "true")
	h.ok("update", "box", "--idle-timeout", "1h")
}

func TestReuseSaysThatItsLimitCheckFailed(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	for _, dir := range h.cgroups() {
		if _, err := os.Stat(dir + "/work/pids.max"); err == nil {
			succeed(t, os.WriteFile(dir+"/work/pids.max", []byte("max"), 0))
		}
	}
	again := h.create("box")
	named := regexp.MustCompile(`^its limit check failed .*pids.max reads max`)
	if again.Action != "rebuilt" || !named.MatchString(again.Reason) {
		t.Errorf("%+v", again)
	}
}
