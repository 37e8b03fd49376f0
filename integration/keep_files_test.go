//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// install changes the root as a package would: it adds, replaces and deletes. checkInstalled looks for all that.
const install = `echo tool >/usr/local/bin/installed; echo setting >/etc/installed; echo work >file
	rm -r /var/log /srv; mkdir /var/log; echo log >/var/log/installed; rm /etc/group`

func (h *host) checkInstalled(name, when string) {
	h.t.Helper()
	const look = `cat /usr/local/bin/installed /etc/installed file /var/log/*; ls -d /srv /etc/group 2>/dev/null; :`
	expect(h.t, "the files "+when, h.sh(name, look), "tool\nsetting\nwork\nlog")
}

func (h *host) killAgent(name string) {
	h.t.Helper()
	succeed(h.t, syscall.Kill(h.inspect(name).AgentPID, syscall.SIGKILL))
	h.awaitState(name, sandbox.StateDead)
}

func TestKernelRebuildKeepsEveryFile(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	h.sh("box", install)
	h.fails(0, "all its files are kept", "create", "box", "--memory", "1GiB")
	h.checkInstalled("box", "with more memory")
	h.killAgent("box")
	h.ok("sweep")
	expect(t, "action", h.create("box", "--read-only").Action, "rebuilt")
	h.checkInstalled("box", "after a killed agent, and read-only")
	h.sh("box", "! touch /etc/installed /usr/local/bin/installed 2>/dev/null && ! touch /usr/local/bin/x 2>/dev/null")
}

func TestFilesOutliveEveryKindOfRebuild(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box")
	h.sh("box", install)
	for _, change := range []string{
		"--network none", "--env A=1", "--cap-drop CHOWN", "--mount " + t.TempDir() + ":/data",
	} {
		expect(t, change, h.create("box", strings.Fields(change)...).Action, "rebuilt")
		h.checkInstalled("box", "after "+change)
	}
	h.ok("stop", "box")
	h.create("box", "--pids", "600")
	h.checkInstalled("box", "after a rebuild of a stopped sandbox")

	h.create("box", "--max-lifetime", "100ms")
	h.awaitState("box", sandbox.StateExpired)
	expect(t, "sweep", h.ok("sweep"), "retired: box")
	expect(t, "a second sweep", h.ok("sweep"), "nothing to reclaim")
	h.ok("update", "box", "--max-lifetime", "0")
	h.create("box")
	h.checkInstalled("box", "after expiry")

	h.fails(0, "all its old files are in the snapshot box-before-", "create", "box", "--image", "scratch")
	expect(t, "the workspace", readFile(t, h.inspect("box").Workspace+"/file"), "work\n")
	builds, _ := filepath.Glob(filepath.Join(h.root, "sandboxes/box/builds/*"))
	expect(t, "folders of builds", len(builds), 1)
}

func TestFilesMoveToADiskAndOnToALargerOne(t *testing.T) {
	t.Parallel()
	h := newDiskHost(t)
	h.create("box", "--network", "none")
	h.sh("box", install)
	for _, change := range []string{"--disk 16MiB", "--memory 1GiB", "--disk 32MiB"} {
		expect(t, change, h.create("box", strings.Fields(change)...).Action, "rebuilt")
		h.checkInstalled("box", "after "+change)
	}
}

func TestOnlyAThrowawaySandboxIgnoresFsync(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	const countVolatile = "grep -w overlay /proc/self/mountinfo | grep -c volatile; :"
	expect(t, "volatile overlays of a named sandbox", h.sh("box", countVolatile), "0")
	expect(t, "of a throwaway one", h.ok("run", "--network", "none", "sh", "-c", countVolatile), "2")
}

func TestABareCreateLoosensNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	first := h.create("box", "--network", "none", "--memory", "64MiB", "--cpus", "0.5", "--pids", "20")
	checkAlive := h.startJob("box")
	again := h.create("box")
	expect(t, "a bare create", again, creation{"box", "reused", again.Reason, first.ID, first.Limits})
	checkAlive()
	expect(t, "memory after more pids", h.create("box", "--pids", "30").Limits.MemoryBytes, 64<<20)

	expect(t, "after --replace", h.create("box", "--replace").Limits.Network, sandbox.NetworkNone)
	succeed(t, os.WriteFile(filepath.Join(h.root, "sandboxes/box/record.json"), nil, 0o600))
	expect(t, "after --replace of a damaged one", h.create("box", "--replace").Limits.Network, sandbox.NetworkNone)
	expect(t, "when asked", h.create("box", "--replace", "--network", "bridge").Limits.Network, sandbox.NetworkBridge)
}
