//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"golang.org/x/sys/unix"
)

// stepNames remove from a step what differs between two runs, and then what only repeats it for another folder.
var stepNames = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`/sys/fs/cgroup/.*nativesandbox-[0-9a-f-]+`), "CGROUP"},
	{regexp.MustCompile(`/\S*/state/`), ""},
	{regexp.MustCompile(`(\.json)\d+`), "$1"}, // the draft of an atomic write
	{regexp.MustCompile(`nsb[0-9a-f]+|[0-9a-f]{16}|\[\d+\]`), "ID"},
	{regexp.MustCompile(`[A-Z2-7]{26}`), "LAYER"},
	{regexp.MustCompile(`(images/tmp|/overlay|CGROUP/work/(memory|cpu|exec))\b.+`), "$1…"},
}

// killAtEachStep kills one call of the CLI before each change that it makes to a file, a cgroup, the network or
// a process, with prepare before and check after. A step that a call repeats, as for each cgroup hierarchy,
// is taken the first time only, unless the soak is long. The named steps must be among those reached.
func (h *host) killAtEachStep(
	t *testing.T,
	args []string,
	prepare func(reached []string),
	check func(bySweep bool),
	milestones ...string,
) {
	_, long := soakTime(t)
	var reached []string
	for killed := true; killed; {
		prepare(reached)
		repeats := map[string]int{}
		killed = h.killAt(func(step string) bool {
			for _, name := range stepNames {
				step = name.pattern.ReplaceAllString(step, name.with)
			}
			if repeats[step]++; repeats[step] > 1 &&
				(long && !strings.Contains(step, "images/") || strings.HasPrefix(step, "write socket")) {
				step += fmt.Sprint(" #", repeats[step])
			}
			if slices.Contains(reached, step) {
				return false
			}
			reached = append(reached, step)
			return true
		}, args...)
		func() {
			defer func() {
				if t.Failed() {
					t.Fatalf("that was after a kill at the last of these steps:\n%s", strings.Join(reached, "\n"))
				}
			}()
			check(len(reached)%2 == 0)
		}()
	}
	t.Logf("killed at %d steps: %s", len(reached), strings.Join(reached, "; "))
	for _, step := range milestones {
		expect(t, "reached "+step, slices.Contains(reached, step), true)
	}
}

// checkOneBuild fails the test if a running sandbox has files of any other build.
func (h *host) checkOneBuild(info sandbox.Info) {
	h.t.Helper()
	for _, pattern := range []string{"builds/*/status", "builds/*/overlay", "workspaces/*"} {
		found, _ := filepath.Glob(filepath.Join(h.root, "sandboxes", info.Name, pattern))
		expect(h.t, fmt.Sprint("the number of ", found), len(found), 1)
	}
	// An earlier build leaves nothing but the overlay that this one took over.
	builds, _ := filepath.Glob(filepath.Join(h.root, "sandboxes", info.Name, "builds", "*"))
	for _, dir := range builds {
		files, _ := filepath.Glob(dir + "/*")
		if filepath.Base(dir) != info.ID && !slices.Equal(files, []string{dir + "/overlay"}) {
			h.t.Errorf("left behind: %s, with %q", dir, files)
		}
	}
}

// checkOnly fails the test unless the kernel and the root hold one running bridge sandbox, and nothing else.
func (h *host) checkOnly(info sandbox.Info, processes int) {
	h.t.Helper()
	expect(h.t, "state", info.State, sandbox.StateRunning)
	for _, dir := range h.cgroups() {
		if !strings.HasSuffix(dir, info.ID) {
			h.t.Errorf("left behind: cgroup %s", dir)
		}
	}
	h.checkOneBuild(info)
	entries, _ := filepath.Glob(filepath.Join(h.root, "sandboxes", "*"))
	expect(h.t, fmt.Sprint("the number of ", entries), len(entries), 1)
	eventually(h.t, "only its processes, its port, the bridge and its table are left", func() bool {
		return len(h.processes()) == processes && len(h.links()) == 3
	})
}

func (h *host) list() []sandbox.Info {
	h.t.Helper()
	infos, err := h.manager().List(h.t.Context())
	succeed(h.t, err)
	return infos
}

func TestKilledCreateLeavesNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	create := []string{"create", "box"}
	h.killAtEachStep(t, create, func(reached []string) {
		if !slices.Contains(
			reached,
			"rename images/tmp…",
		) { // until then, the steps include those of a root's first use
			succeed(t, os.RemoveAll(h.root))
		}
	}, func(bySweep bool) {
		if bySweep {
			h.ok("sweep")
		} else {
			h.ok(create...)
		}
		infos := h.list()
		if len(infos) > 0 || !bySweep {
			h.sh("box", "echo works >file")
			h.checkOnly(infos[0], 1)
			h.ok("rm", "box")
		}
		h.checkNoLeaks()
		if bySweep {
			layers, _ := filepath.Glob(h.root + "/images/tmp/*")
			ids, _ := filepath.Glob(h.root + "/ids.json?*")
			hidden, _ := filepath.Glob(h.root + "/.ids.json*")
			expect(t, "drafts", fmt.Sprint(layers, ids, hidden), "[] [] []")
		}
	}, "mkdir CGROUP/work", "fork", "rename images/tmp…", "rename sandboxes/box/record.draft", "sync sandboxes/box")
}

// The kernel frees a namespace, and with it a port, some time after its last process has ended. A busy one takes
// longer than a sweep does. Here the namespace is held open, so that it always does.
func TestSweepRemovesAPortThatWasNeverNamed(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	killed := h.killAt(func(step string) bool {
		if step != fmt.Sprint("netlink message ", unix.RTM_NEWLINKPROP) {
			return false
		}
		for _, process := range h.processes() {
			pid, _, _ := strings.Cut(process, " ")
			if namespace, err := os.Open("/proc/" + pid + "/ns/net"); err == nil {
				t.Cleanup(func() { namespace.Close() })
			}
		}
		return true
	}, "create", "box")
	expect(t, "killed", killed, true)
	expect(t, "the bridge, its table and the port", len(h.links()), 3)
	h.ok("sweep")
	expect(t, "what the sweep left", fmt.Sprint(h.links()), "[]")
}

func TestKilledRebuildLosesNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box")
	h.sh("box", "mkdir dir; echo kept >dir/file; echo too >/etc/note")
	// Each rebuild changes the sandbox's STAGE from the caller's last to its present one.
	rebuild := []string{"create", "box", "--env", "STAGE"}
	stage := 0
	var old, before string
	h.killAtEachStep(t, rebuild, func([]string) {
		stage++
		h.env = []string{fmt.Sprint("STAGE=", stage)}
		if id := h.list()[0].ID; id != old {
			old = id
			before = h.sh("box", "echo $STAGE; sleep 900 >/dev/null 2>&1 &")
		}
	}, func(bySweep bool) {
		const look = "cat dir/file /etc/note; echo stage $STAGE"
		want := func(info sandbox.Info) (files string, processes int) {
			if info.ID == old {
				return strings.TrimSpace("kept\ntoo\nstage " + before), 2
			}
			return fmt.Sprint("kept\ntoo\nstage ", stage), 1
		}
		files, _ := want(h.list()[0])
		expect(t, "files before any repair", h.sh("box", look), files)
		if bySweep {
			h.ok("sweep")
		} else {
			h.ok(rebuild...)
		}
		info := h.list()[0]
		files, processes := want(info)
		expect(t, "files", h.sh("box", look), files)
		h.checkOnly(info, processes)
	}, "mkdir CGROUP/work", "rename sandboxes/box/record.draft", "signal", "remove sandboxes/box/builds/ID")
}

func TestKilledRmIsAllOrNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.killAtEachStep(t, []string{"rm", "box"}, func([]string) {
		if len(h.list()) == 0 {
			h.create("box")
			expect(
				t,
				"a new workspace",
				h.sh("box", "ls; mkdir dir; echo kept >dir/file; sleep 900 >/dev/null 2>&1 &"),
				"",
			)
		}
	}, func(bySweep bool) {
		if infos := h.list(); len(infos) > 0 {
			expect(t, "the workspace", h.sh("box", "cat dir/file"), "kept")
			h.checkOnly(infos[0], 2)
			return
		}
		if bySweep {
			h.ok("sweep")
		} else {
			h.create("box")
			expect(t, "a new workspace", h.sh("box", "ls"), "")
			h.checkOnly(h.list()[0], 1)
			h.ok("rm", "box")
		}
		h.checkNoLeaks()
	}, "rename sandboxes/box/record.json", "signal",
		"remove sandboxes/box/workspaces/ID/dir/file", "remove sandboxes/box")
}
