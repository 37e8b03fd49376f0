//go:build integration

package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/storage/imagetest"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// describeFiles prints all that a snapshot must keep of the folders that the tests change.
const describeFiles = `cd / && find workspace opt usr/local/share usr/share/misc* \
	\( -type d -printf '%p %m %U:%G\n' -o -printf '%p %y %m %U:%G %n %s %T@ %l\n' \) 2>&1 | sort;
	find workspace opt -type f -size -1000k -exec cksum {} + | sort`

func (h *host) snapshot(name, snapshot string, flags ...string) sandbox.SnapshotInfo {
	h.t.Helper()
	args := []string{"snapshot", "create", name, snapshot, "--json"}
	return jsonOf[sandbox.SnapshotInfo](h, append(args, flags...)...)
}

// storedKiB is the disk space of the layers that snapshots and images have.
func (h *host) storedKiB() int {
	size, _ := strconv.Atoi(hostShell(h.t, `mkdir -p "$1"; du -sk "$1" | cut -f1`, h.root+"/images/diffs"))
	return size
}

// checkNoLayersLeft removes every sandbox and snapshot, after which no layer may remain.
func (h *host) checkNoLayersLeft() {
	h.t.Helper()
	for _, snapshot := range jsonOf[[]sandbox.SnapshotInfo](h, "snapshot", "ls", "--json") {
		h.ok("snapshot", "rm", snapshot.Name)
	}
	h.ok("rm", "--all")
	h.ok("images", "prune")
	for _, folder := range []string{"diffs", "tmp", "snapshots"} {
		left, _ := os.ReadDir(filepath.Join(h.root, "images", folder))
		expect(h.t, "left in "+folder, len(left), 0)
	}
}

func TestKernelSnapshotsKeepEveryKindOfFile(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	steps := []string{
		`mkdir -p tree/inner empty /opt/app/lib; echo a >tree/inner/a; ln tree/inner/a linked; ln -s /nowhere link
		mkfifo fifo; echo id >/opt/app/id; chown 7:8 /opt/app/id tree || true; chmod 4750 /opt/app/id
		echo x >/opt/app/lib/x; truncate -s 50G sparse; echo end >>sparse; printf odd >"$(printf 'a\n\377')"
		chmod 710 /workspace; echo mine >/usr/local/share/mine`,
		`mv tree moved; rm link; rm -r empty; echo file >empty; echo more >>/opt/app/id; rm /usr/local/share/mine`,
		`rm -r /opt/app; mkdir /opt/app; echo new >/opt/app/new; rm empty; mkdir empty; chmod 700 moved`,
	}
	if os.Geteuid() == 0 { // only then does the sandbox own /usr
		steps[1] += "; mv /usr/share/misc /usr/share/misc2"
	}
	for i, step := range steps {
		h.sh("box", step)
		saved := h.snapshot("box", fmt.Sprint("s", i))
		expect(t, "it is small", saved.SizeBytes < 1<<20, true)
		copied := h.ok("run", "--from", saved.Name, "--network", "none", "sh", "-c", describeFiles)
		expect(t, "the files after "+step, copied, h.sh("box", describeFiles))
	}
	// Each fork changes what it was given, so that its changes lie on a snapshot's.
	h.create("fork0", "--from", "s0", "--network", "none")
	for i, step := range steps[1:] {
		parent, child := fmt.Sprint("fork", i), fmt.Sprint("fork", i+1)
		h.sh(parent, step)
		h.ok("fork", parent, child)
		expect(t, "a fork after "+step, h.sh(child, describeFiles), h.sh(parent, describeFiles))
	}
	h.create("fork2", "--max-lifetime", "100ms")
	eventually(t, "it has expired", func() bool { return h.inspect("fork2").State == sandbox.StateExpired })
	out := filepath.Join(t.TempDir(), "a")
	h.ok("cp", "fork2:moved/inner/a", out)
	expect(t, "a file of an expired fork", hostShell(t, `cat "$1"`, out), "a")
	h.checkNoLayersLeft()
}

func TestSnapshotsKeepAttributesAndObeyNoneOfThem(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	h.ok("exec", "box", "python3", "-c", `import os
os.makedirs("d/e")
os.setxattr("d", "user.mine", b"1")
os.setxattr("d", "user.overlay.redirect", b"/etc")
os.symlink("/", "up")
os.mkdir("deep")
os.chdir("deep")
for _ in range(3000):
    os.mkdir("d"); os.chdir("d")
open("bottom", "w").write("found")`)
	h.ok("fork", "box", "copy")
	expect(t, "the fork", h.ok("exec", "copy", "python3", "-c", `import os
print(os.getxattr("d", "user.mine"), os.listdir("d"), os.readlink("up"))
os.chdir("deep")
for _ in range(3000):
    os.chdir("d")
print(open("bottom").read())`), "b'1' ['e'] /\nfound")
	h.checkNoLayersLeft()
}

func TestASnapshotCostsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	h.sh("box", "head -c 20M /dev/urandom >big; mkdir many; cd many; seq 500 | xargs mkdir")
	h.snapshot("box", "first")
	before := h.storedKiB()
	h.sh("box", "echo x >many/7/small")
	h.snapshot("box", "second")
	expect(t, "with no change", h.snapshot("box", "third").AddedBytes, 0)
	h.ok("fork", "box", "child")
	h.sh("child", "echo y >other")
	h.ok("fork", "child", "grandchild")
	expect(t, "they are small", h.storedKiB()-before < 300, true)
	expect(t, "the link count", h.sh("grandchild", "stat -c %h big; cat other many/7/small"), "1\ny\nx")

	h.sh("box", "rm big")
	h.snapshot("box", "lean")
	h.ok("snapshot", "rm", "first", "second", "third")
	h.ok("rm", "child")
	h.ok("stop", "grandchild")
	expect(t, "what was made from them", h.sh("grandchild", "wc -c <big"), "20971520")
	h.ok("rm", "grandchild")
	expect(t, "the space is back", h.storedKiB() < 5<<10, true)
}

func TestASnapshotIsOfOneInstant(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	// The workspace is copied first and counts first, so a later copy of the root would be ahead of it.
	h.sh("box", "head -c 20M /dev/zero >zeros")
	h.detach(`for i in $(seq 3000); do echo >>count; echo >>/opt/count; sleep 0.01; done`)
	h.detach(`exec python3 -c 'import mmap, os, time
with open("mapped", "w+b") as file:
    file.truncate(3)
    memory = mmap.mmap(file.fileno(), 3)
for word in "one", "two":
    while not os.path.exists("write-" + word): time.sleep(0.01)
    memory[:] = word.encode()
time.sleep(100)'`)
	for _, word := range []string{"one", "two"} {
		h.sh("box", "touch write-"+word+"; until grep -qs "+word+" mapped; do sleep 0.01; done")
		var commands sync.WaitGroup
		commands.Go(func() {
			for range 10 {
				if r := h.run("exec", "box", "true"); r.code != 0 {
					t.Error(r)
				}
			}
		})
		h.snapshot("box", word)
		commands.Wait()
		const script = "cat mapped; echo; echo $(( ($(wc -l <count) - $(wc -l </opt/count) + 2) / 2 ))"
		expect(t, "the files", h.ok("run", "--from", word, "--network", "none", "sh", "-c", script), word+"\n1")
	}
	expect(t, "its processes run on", h.detached()[1].Running, true)
}

func TestASnapshotLeavesASandboxInItsState(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	require(t, os.Geteuid() == 0, "root")
	h.create("box", "--network", "none", "--disk", "32MiB")
	h.sh("box", "head -c 12M /dev/urandom >big; echo root >/opt/file")
	for _, step := range [][2]string{{"pause", "paused"}, {"stop", "stopped"}} {
		h.ok(step[0], "box")
		h.snapshot("box", step[1])
		expect(t, "the state", string(h.inspect("box").State), step[1])
	}
	h.create("sealed", "--from", "paused", "--network", "none", "--read-only", "--disk", "16MiB")
	h.sh("sealed", "! touch /opt/more && echo work >file && ! head -c 20M /dev/zero >fill; rm fill")
	h.ok("fork", "sealed", "copy")
	expect(t, "a larger disk", h.create("copy", "--disk", "64MiB").Action, "rebuilt")
	expect(t, "its files", h.sh("copy", "! touch /opt/more && cat /opt/file file; wc -c <big"), "root\nwork\n12582912")
	h.checkNoLayersLeft()
}

func TestAForkKeepsLimitsAndVariablesButNoWritableMount(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	shown, shared := t.TempDir(), t.TempDir()
	h.create("box", "--network", "none", "--memory", "300MiB", "--pids", "99", "--env", "A=hush", "--label", "a=b",
		"--mount", shown+":/shown:ro", "--mount", shared+":/shared")
	h.sh("box", "echo x >/shared/file")
	h.ok("fork", "box", "copy", "--memory", "100MiB", "--env", "B=2")
	info := h.inspect("copy")
	limits := info.Limits
	expect(t, "limits", fmt.Sprint(limits.MemoryBytes>>20, limits.Pids, " ", limits.Network), "100 99 none")
	expect(t, "mounts and labels", fmt.Sprint(info.Mounts, info.Labels), "[{"+shown+" /shown true}] map[]")
	expect(t, "inside", h.sh("copy", "echo $A $B $(hostname) $(ls /shared)"), "hush 2 copy")
	h.fails(1, "already named", "fork", "box", "copy")
	h.fails(2, "needs another name", "fork", "box", "box", "--replace")
	h.ok("fork", "box", "copy", "--replace")
	expect(t, "snapshots", h.ok("snapshot", "ls", "--json"), "[]")

	h.snapshot("box", "saved")
	expect(t, "a variable in the store", hostShell(t, `grep -rl hush "$1"/images/[ds]* || true`, h.root), "")
	expect(t, "from a snapshot", h.ok("run", "--from", "saved", "--network", "none", "sh", "-c", "echo a$A"), "a")
}

func TestCreateFromASnapshotReusesAndLosesNoFile(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("source", "--network", "none")
	for _, name := range []string{"one", "two"} {
		h.sh("source", "echo "+name+" >file")
		h.snapshot("source", name, "--label", "kind="+name)
	}
	h.fails(1, "already named", "snapshot", "create", "source", "one")
	h.fails(2, "invalid snapshot name", "snapshot", "create", "source", "../one")
	h.fails(2, "not both", "create", "box", "--from", "one", "--image", "scratch")
	h.fails(1, "no snapshot is named", "create", "box", "--from", "none")
	found := jsonOf[[]sandbox.SnapshotInfo](h, "snapshot", "ls", "--json", "--filter", "label=kind=one")
	expect(t, "found", fmt.Sprint(len(found), found[0].Name, found[0].Sandbox), "1onesource")

	h.create("box", "--from", "one", "--network", "none")
	h.sh("box", "echo mine >>file")
	expect(t, "again", h.create("box", "--from", "one").Action, "reused")
	expect(t, "with more", h.create("box", "--from", "one", "--pids", "600").Action, "rebuilt")
	h.ok("snapshot", "rm", "one")
	expect(t, "once it is removed", h.create("box", "--from", "one").Action, "reused")
	expect(t, "its files", h.sh("box", "cat file"), "one\nmine")

	kept := jsonOf[struct{ OldFiles string }](h, "create", "box", "--from", "two", "--json").OldFiles
	expect(t, "from another", h.sh("box", "cat file"), "two")
	h.ok("snapshot", "restore", "box", kept)
	expect(t, "restored", h.sh("box", "cat file"), "one\nmine")
	h.sh("box", "echo failed >file; touch /opt/failed")
	h.ok("snapshot", "restore", "box", kept)
	expect(t, "restored again", h.sh("box", "cat file; ls /opt"), "one\nmine")
	expect(t, "its settings", h.inspect("box").Limits.Pids, 600)
	h.checkNoLayersLeft()
}

func TestAnMCPSessionStartsFromASnapshot(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none")
	h.sh("box", "echo prepared >note")
	h.snapshot("box", "saved")
	mcp := h.startMCP("2025-06-18", "--from", "saved")
	expectIn(t, mcp.ask(toolCall(1, "read_file", `{"path":"note"}`)), "prepared")
}

func TestARebuildOntoAnotherImageKeepsTheOldFilesAsASnapshot(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	registry := imagetest.Registry(t, nil)
	first := pushImage(t, registry+"/app:1", imagetest.File("workspace/unwanted", ""))
	second := pushImage(t, registry+"/app:2", imagetest.File("workspace/seed", "seed"))
	h.create("parent", "--image", first, "--network", "none")
	h.sh("parent", "rm unwanted; echo work >file; echo root >/installed")
	h.ok("fork", "parent", "box")
	h.ok("rm", "parent")
	h.fails(2, "sandbox's root", "create", "box", "--mount", t.TempDir()+":/up", "--image",
		pushImage(t, registry+"/app:bad", imagetest.Symlink("up", "/")))
	expect(t, "after a rebuild that failed", h.ok("snapshot", "ls", "--json"), "[]")

	said := h.fails(0, "in the snapshot box-before-", "create", "box", "--image", second).stderr
	kept := strings.TrimSpace(said[strings.Index(said, "box-before-"):])
	expect(t, "on the new image", h.sh("box", "ls -A; cat /installed 2>/dev/null; cat seed"), "file\nseed\nseed")
	h.fails(1, "used by the snapshot "+kept, "images", "rm", first)
	h.ok("images", "prune")
	old := h.ok("run", "--from", kept, "--network", "none", "sh", "-c", "echo $GREETING * $(cat /installed)")
	expect(t, "the old files", old, "hello file root")
	h.checkNoLayersLeft()
}

func TestAChainOfHundredsOfSnapshotsStaysUsable(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	m := h.manager()
	box, err := m.Create(t.Context(), sandbox.Spec{Name: "box", Network: sandbox.NetworkNone})
	succeed(t, err)
	const count = 240 // more layers than an overlay's options can name
	for i := range count {
		succeed(t, box.WriteFile(t.Context(), fmt.Sprint("files/", i), []byte("x\n")))
		_, err := box.Snapshot(t.Context(), "latest", sandbox.SnapshotOptions{Replace: true})
		succeed(t, err)
		if i%6 == 0 {
			box, err = box.Restore(t.Context(), "latest")
			succeed(t, err)
		}
	}
	expect(t, "files", h.ok("run", "--from", "latest", "--network", "none", "sh", "-c", "cat files/* | wc -l"), "240")
	_, err = box.Snapshot(t.Context(), "latest", sandbox.SnapshotOptions{})
	expect(t, "a name that is taken", errors.Is(err, sandbox.ErrExists), true)
	h.checkNoLayersLeft()
}

func TestACopyOfTheStateFolderWithoutHardLinksKeepsItsLayers(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none", "--image", pushImage(t, imagetest.Registry(t, nil)+"/app"))
	h.sh("box", "echo one >file")
	h.snapshot("box", "saved")
	h.sh("box", "echo two >>file")
	h.ok("fork", "box", "copy")
	h.ok("rm", "box")
	h.ok("stop", "copy")
	hostShell(t, `find "$1" -name users -type f -exec rm {} \; -exec touch {} \;`, h.root+"/images")
	h.ok("sweep")
	h.ok("images", "prune")
	expect(t, "the fork", h.sh("copy", "cat file"), "one\ntwo")
	expect(t, "the snapshot", h.ok("run", "--from", "saved", "--network", "none", "cat", "file"), "one")
	h.checkNoLayersLeft()
}

func TestAKilledSnapshotOrForkLosesNothing(t *testing.T) {
	for _, args := range [][]string{{"snapshot", "create", "box", "saved", "--replace"}, {"fork", "box", "copy"}} {
		t.Run(args[0], func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			h.create("box", "--network", "none")
			h.sh("box", "echo kept >file")
			h.snapshot("box", "saved")
			change := func([]string) { h.sh("box", "echo >>changes") }
			h.killAtEachStep(t, args, change, func(bySweep bool) {
				if bySweep {
					h.ok("sweep")
				}
				expect(t, "the sandbox", h.sh("box", "cat file"), "kept")
				expect(t, "the snapshot", h.ok("run", "--from", "saved", "--network", "none", "cat", "file"), "kept")
				h.run("rm", "copy")
			})
			h.ok("sweep")
			h.checkNoLayersLeft()
		})
	}
}
