//go:build integration

package integration

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func TestCreateMeetsOrExceeds(t *testing.T) {
	h := newHost(t)
	first := h.create("box", "--network", "none", "--memory", "256MiB", "--cpus", "2", "--env", "KEPT=a b,c")
	expect(t, "action", first.Action, "created")
	h.sh("box", "echo mine >file; echo kept >/etc/file")

	less := h.create("box", "--memory", "128MiB", "--cpus", "0.5", "--pids", "8")
	expect(t, "asking for less", less, creation{"box", "reused", less.Reason, first.ID, first.Limits})

	h.fails(0, "all its files are kept", "create", "box", "--memory", "1GiB")
	rebuilt := h.inspect("box")
	expect(
		t,
		"limits after a rebuild",
		rebuilt.Limits,
		sandbox.Limits{MemoryBytes: 1 << 30, CPUs: 2, Pids: 512, Network: "none", ShmBytes: 64 << 20},
	)
	expect(t, "a new id", rebuilt.ID != first.ID, true)
	expect(
		t,
		"after a rebuild",
		h.sh("box", `cat file /etc/file /sys/fs/cgroup/memory.max; echo "$KEPT"; touch file`),
		"mine\nkept\n1073741824\na b,c",
	)
	expect(t, "processes", len(h.processes()), 1)

	expect(t, "another network", h.create("box", "--network", "bridge").Reason, "network none -> bridge")
	replaced := h.create("box", "--replace", "--memory", "64MiB", "--network", "none")
	expect(
		t,
		"limits after --replace",
		replaced.Limits,
		sandbox.Limits{MemoryBytes: 64 << 20, CPUs: 1, Pids: 512, Network: "none", ShmBytes: 32 << 20},
	)
	expect(t, "after --replace", h.sh("box", `ls -A; cat /etc/file 2>/dev/null; echo "$KEPT"`), "")
	expect(t, "links after leaving the bridge", len(h.links()), 0)
	if _, err := os.Stat(rebuilt.Workspace); err == nil {
		t.Error("--replace left the old workspace")
	}
}

func TestConcurrentCreatesGiveOneSandbox(t *testing.T) {
	h := newHost(t)
	results := make([]result, 12)
	var callers sync.WaitGroup
	for i := range results {
		callers.Go(func() { results[i] = h.run("create", "box") })
	}
	callers.Wait()
	actions := map[string]int{}
	for _, r := range results {
		action, _, _ := strings.Cut(r.stdout, " ")
		actions[action]++
	}
	if actions["created"] != 1 || actions["reused"] != len(results)-1 || len(h.processes()) != 1 {
		t.Errorf("%v\nprocesses: %q", results, h.processes())
	}
}

func TestEveryEntryPointReadsSizesAlike(t *testing.T) {
	h := newHost(t)
	first := h.create("box", "--network", "none", "--memory", "1.5g")
	expect(t, "1.5g", first.Limits.MemoryBytes, 1610612736)
	expect(t, "1536m", h.create("box", "--memory=1536m").ID, first.ID)
	expect(t, "run", h.ok("run", "--network", "none", "-m", "1.5G", "cat", "/sys/fs/cgroup/memory.max"), "1610612736")
	sb, err := h.manager().Create(t.Context(), sandbox.Spec{Name: "box", Memory: units.GiB(1.5)})
	if err != nil || sb.ID() != first.ID {
		t.Errorf("the Go API did not reuse it: %v", err)
	}
	h.fails(2, `unknown unit "zz"`, "create", "box", "--memory", "2zz")
	h.fails(125, `unknown unit "zz"`, "run", "--memory", "2zz", "true")
	expect(t, "id after the refusals", h.inspect("box").ID, first.ID)
}

func TestWrongCallsChangeNothing(t *testing.T) {
	h := newHost(t)
	for call, message := range map[string]string{
		"create box --memory 512":              "did you mean 512MiB",
		"create box --memory 0m":               "cannot be 0",
		"create box --memory 1KiB":             "use 6MiB",
		"create box --cpus 0":                  "above 0",
		"create box --cpus NaN":                "out of range",
		"create box --pids -1":                 "above 0",
		"create box --network host":            "use bridge or none",
		"create box --idle-timeout 5":          "with its unit",
		"create box --env =x":                  "KEY=VALUE",
		"create box --memory 8m --shm-size 9m": "raise the memory",
		"create box --memroy 1g":               "unknown flag --memroy",
		"create ../x":                          "invalid sandbox name",
		"create a b":                           "one NAME",
		"rm ../state":                          "invalid sandbox name",
		"rm":                                   "--all",
	} {
		h.fails(2, message, strings.Fields(call)...)
	}
	h.fails(125, "nativesandbox create", "exec", "box", "true")
	h.fails(125, "put flags before the name", "exec", "box", "--timeout", "1s", "true")
	h.fails(1, "no sandbox is named", "rm", "box")
	expect(t, "list", h.ok("ls", "--json"), "[]")
	h.checkNoLeaks()
}

func TestFailedRebuildLeavesTheOldSandboxRunning(t *testing.T) {
	h := newHost(t)
	id := h.create("box", "--network", "none").ID
	h.sh("box", "echo mine >file; sleep 300 &")
	cgroups := len(h.cgroups())

	broken := t.TempDir()
	err := errors.Join(
		os.Symlink(filepath.Join(binDir, "nativesandbox-launcher"), filepath.Join(broken, "nativesandbox-launcher")),
		os.WriteFile(filepath.Join(broken, "nativesandbox-agent"), []byte("not a program"), 0o755),
	)
	if err != nil {
		t.Fatal(err)
	}
	h.env = []string{"NATIVESANDBOX_LIBEXEC=" + broken}
	h.fails(1, "doctor", "create", "box", "--memory", "1g")
	h.fails(1, "", "create", "box", "--replace")
	h.fails(1, "", "create", "other")
	h.env = []string{"NATIVESANDBOX_LIBEXEC=" + t.TempDir()}
	h.fails(1, "nativesandbox-launcher is missing", "create", "other")
	h.env = nil

	expect(t, "id", h.inspect("box").ID, id)
	expect(t, "file", h.sh("box", "cat file"), "mine")
	expect(
		t,
		"processes, cgroups and links",
		[3]int{len(h.processes()), len(h.cgroups()), len(h.links())},
		[3]int{2, cgroups, 0},
	)
	expect(t, "sweep", h.ok("sweep"), "nothing to reclaim")
}

func TestDeadSandboxIsRebuiltWithItsFiles(t *testing.T) {
	h := newHost(t)
	h.create("box")
	h.sh("box", "echo mine >file")
	running := h.background("exec", "box", "sh", "-c", "echo ready; sleep 300")
	if err := syscall.Kill(h.inspect("box").AgentPID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	r := running.wait()
	if r.code != 125 || !strings.Contains(r.stderr, "is dead") {
		t.Error(r)
	}
	eventually(t, "it is dead", func() bool { return h.inspect("box").State == sandbox.StateDead })
	h.fails(125, "`nativesandbox create box` rebuilds it", "exec", "box", "true")
	h.ok("stop", "box")
	expect(t, "state after stop", h.inspect("box").State, sandbox.StateDead)
	expect(t, "reason", h.create("box").Reason, "it was dead")
	expect(t, "file", h.sh("box", "cat file"), "mine")
}

func TestDamagedRecordHarmsNothing(t *testing.T) {
	h := newHost(t)
	h.create("bad", "--network", "none")
	h.create("good", "--network", "none")
	h.sh("bad", "echo mine >file")
	file, record := filepath.Join(
		h.inspect("bad").Workspace,
		"file",
	), filepath.Join(
		h.root,
		"sandboxes/bad/record.json",
	)
	untouched := func() {
		t.Helper()
		h.run("sweep")
		expect(t, "sandboxes listed", len(jsonOf[[]sandbox.Info](h, "ls", "--json")), 2)
		expect(t, "the neighbour", h.sh("good", "echo fine"), "fine")
		_, err := os.Stat(file)
		if err != nil || len(h.processes()) != 2 {
			t.Fatalf("%v; processes: %q", err, h.processes())
		}
	}
	write := func(content string) {
		if err := os.WriteFile(record, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(`{"version": 99, "settings": "of another shape"}`)
	h.fails(1, "newer nativesandbox", "create", "bad", "--replace")
	h.fails(1, "newer nativesandbox", "rm", "bad")
	untouched()
	for _, damage := range []func(){
		func() { write(`{"version": 1, "na`) },
		func() { write("") },
		func() { os.Remove(record) },
	} {
		damage()
		h.fails(1, "its files are safe in", "create", "bad")
		h.fails(125, "is damaged", "exec", "bad", "true")
		untouched()
	}
	h.ok("rm", "bad")
	expect(t, "processes", len(h.processes()), 1)
}

func TestFullDiskGivesAClearErrorAndLosesNothing(t *testing.T) {
	disk := mountSmallDisk(t, "tmpfs", 8)
	h := newHostAt(t, filepath.Join(disk, "state"))
	id := h.create("box", "--network", "none").ID
	h.sh("box", "echo mine >file")
	fill := fillFromHost(t, disk)

	h.fails(1, "free some space", "create", "new", "--network", "none")
	h.fails(1, "free some space", "create", "box", "--memory", "1g")
	expect(t, "id", h.create("box").ID, id)
	expect(t, "file", h.sh("box", "cat file"), "mine")
	succeed(t, os.Remove(fill))
	expect(t, "with room again", h.create("box", "--memory", "1g").Action, "rebuilt")
	expect(t, "sandboxes", len(jsonOf[[]sandbox.Info](h, "ls", "--json")), 1)
}

func TestRootsAreApartWhateverTheirPathAndUmask(t *testing.T) {
	plain := newHost(t)
	defer syscall.Umask(syscall.Umask(0o077))
	odd := newHostAt(t, filepath.Join(t.TempDir(), "a b,c:d", strings.Repeat("é", 100)))
	plain.create("box")
	odd.create("box")
	odd.sh("box", "cat /sys/fs/cgroup/memory.max; echo odd >file; ls /.nativesandbox")
	plain.ok("rm", "--all")
	expect(t, "file", odd.sh("box", "cat file"), "odd")
}

func TestKernelDoctorProvesEachLimit(t *testing.T) {
	h := newHost(t)
	report := jsonOf[struct {
		Checks []struct{ Name, Status, Detail string }
	}](h, "doctor", "--json")
	proved := 0
	for _, check := range report.Checks {
		if strings.Contains(" isolation memory pids cpus ", " "+check.Name+" ") && check.Status == "ok" {
			proved++
		}
		if check.Name == "javascript" &&
			strings.Contains(check.Detail, "stopped a loop") { // an old V8 makes it a warning
			proved++
		}
	}
	if proved != 5 {
		t.Errorf("%+v", report)
	}
	h.checkNoLeaks()
}
