//go:build integration

package integration

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// The tests named TestKernel also run under cgroup v2, as root and rootless: see hack/test-cgroup2.

// limited creates an offline sandbox and reads a limit back from inside, as must precede any test that leans on it.
func (h *host) limited(name, file, want string, flags ...string) {
	h.t.Helper()
	h.create(name, append(flags, "--network", "none")...)
	if got := h.ok("exec", name, "cat", "/sys/fs/cgroup/"+file); got != want {
		h.t.Fatalf("%s is %q, want %q", file, got, want)
	}
}

func (h *host) stats(name string) sandbox.Stats {
	h.t.Helper()
	return jsonOf[[]sandbox.Stats](h, "stats", "--json", name)[0]
}

func TestKernelShowsTheLimitsAsked(t *testing.T) {
	h := newHost(t)
	job := h.create("job", "--memory", "512MiB", "--pids", "512")
	expect(
		t,
		"limits",
		job.Limits,
		sandbox.Limits{MemoryBytes: 512 << 20, CPUs: 1, Pids: 512, Network: "bridge", ShmBytes: 64 << 20},
	)
	h.create("check", "--memory", "256MiB")
	expect(
		t,
		"limits seen inside",
		h.sh("check", "cd /sys/fs/cgroup; cat memory.max pids.max cpu.max memory.swap.max"),
		"268435456\n512\n100000 100000\n0",
	)
	r := h.run("exec", "check", "sh", "-c", "echo 9999 >/sys/fs/cgroup/pids.max || mkdir /sys/fs/cgroup/mine")
	if r.code == 0 {
		t.Errorf("the cgroup is writable: %v", r)
	}
	if len(h.cgroups()) == 0 || len(h.processes()) < 2 || os.Geteuid() == 0 && len(h.links()) < 4 {
		t.Errorf("the leak check does not see two running sandboxes: %q", h.leaks())
	}
	h.sh("job", "sleep 300 >/dev/null 2>&1 &")
	h.ok("rm", "job", "check")
	h.checkNoLeaks()
}

func TestKernelKillsAMemoryHog(t *testing.T) {
	h := newHost(t)
	h.limited("box", "memory.max", "67108864", "--memory", "64MiB")
	for _, command := range [][]string{
		{"dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"},
		{"sh", "-c", "dd if=/dev/zero of=/dev/null bs=128M count=1; exit $?"},
	} {
		end := h.exec(append([]string{"box"}, command...)...)
		if end.ExitCode != 137 || end.Reason != "oom" || !end.OOMKilled || end.PeakMemoryBytes < 48<<20 ||
			end.PeakMemoryBytes > 72<<20 {
			t.Errorf("%q: %+v", command, end)
		}
	}
	if end := h.exec(
		"box",
		"sh",
		"-c",
		"kill -9 $$",
	); end.ExitCode != 137 || end.Reason != "signal" || end.Signal != "SIGKILL" ||
		end.OOMKilled {
		t.Errorf("a plain SIGKILL: %+v", end)
	}
}

func TestKernelStopsAForkLoop(t *testing.T) {
	h := newHost(t)
	h.limited("box", "pids.max", "16", "--pids", "16")
	if end := h.exec("box", "sh", "-c", "for i in $(seq 20); do sleep 200 & done"); !end.PidsLimitHit {
		t.Errorf("the loop did not run into the limit: %+v", end)
	}
	expect(t, "processes left by the loop", h.stats("box").Pids, 15)
	end := h.exec("box", "true")
	if end.ExitCode != 0 || end.PidsLimitHit {
		t.Errorf("in the last free place: %+v", end)
	}
	last := h.command("exec", "box", "sleep", "200")
	if err := last.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the sandbox is full", func() bool { return h.stats("box").Pids == 16 })
	if r := h.fails(125, "pids limit of 16", "exec", "box", "true"); strings.Contains(r.stderr, "goroutine") {
		t.Error(r)
	}
	h.ok("rm", "box")
	_ = last.Wait()
	expect(t, "status of the command that rm ended", last.ProcessState.ExitCode(), 137)
}

func TestKernelThrottlesHalfACPU(t *testing.T) {
	h := newHost(t)
	h.limited("box", "cpu.max", "50000 100000", "--cpus", "0.5")
	var stats sandbox.Stats
	// On a busy machine a loop may not get even half a core at first.
	eventually(t, "the kernel throttles", func() bool {
		end := h.exec(
			"--timeout",
			"1s",
			"box",
			"sh",
			"-c",
			"spin() { i=0; while [ $((i+=1)) -lt 20000000 ]; do :; done; }; spin & spin & spin & spin",
		)
		if end.Reason != "timeout" || end.CPUTimeMs == 0 || end.CPUTimeMs > end.DurationMs/2+200 {
			t.Fatalf("more than half a core: %+v", end)
		}
		stats = h.stats("box")
		return stats.ThrottledPeriods > 0 && stats.ThrottledMs > 0
	})
	if stats.CPUTimeMs == 0 || stats.Periods < stats.ThrottledPeriods {
		t.Errorf("counters: %+v", stats)
	}
}

func TestKernelTimeoutKillsOnlyThatCommandsTree(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	expect(t, "output before a background child", h.sh("box", "sleep 300 & echo up"), "up")
	end := h.exec("--timeout", "1s", "box", "sh", "-c", `setsid sh -c "sleep 200; touch late" & sleep 200`)
	if end.ExitCode != 124 || end.Reason != "timeout" || end.PidsLimitHit {
		t.Errorf("%+v", end)
	}
	if left := strings.Join(
		h.processes(),
		"\n",
	); strings.Contains(left, "sleep 200") ||
		!strings.Contains(left, "sleep 300") {
		t.Errorf("processes after the timeout:\n%s", left)
	}
}

func TestKernelPausesAndStops(t *testing.T) {
	h := newHost(t)
	id := h.create("box", "--network", "none").ID
	h.sh("box", "echo kept >/etc/note; (for i in $(seq 6000); do echo >>ticks; sleep 0.02; done) &")
	ticks := func() int {
		content, _ := os.ReadFile(h.inspect("box").Workspace + "/ticks")
		return len(content)
	}
	eventually(t, "it ticks", func() bool { return ticks() > 0 })
	h.ok("pause", "box")
	frozen := ticks()
	expect(t, "state", h.inspect("box").State, sandbox.StatePaused)
	h.fails(125, "nativesandbox resume box", "exec", "box", "true")
	expect(t, "create on a paused sandbox", h.create("box").Action, "reused")
	expect(t, "ticks while paused", ticks(), frozen)
	h.ok("resume", "box")
	eventually(t, "it ticks again", func() bool { return ticks() > frozen })

	h.ok("pause", "box")
	h.ok("stop", "box")
	expect(t, "state", h.inspect("box").State, sandbox.StateStopped)
	expect(t, "processes and cgroups after stop", len(h.processes())+len(h.cgroups()), 0)
	expect(t, "overlay after a restart", h.sh("box", "cat /etc/note; sleep 300 &"), "kept")
	expect(t, "id after a restart", h.inspect("box").ID, id)
	h.ok("pause", "box") // rm must cope with that
}

func TestKernelConfinesWorkloads(t *testing.T) {
	h := newHost(t)
	h.env = []string{"HOST_SECRET=1"}
	h.create("box", "--network", "none")
	expect(
		t,
		"privileges",
		h.sh(
			"box",
			`id -u; awk '/^(Cap|NoNewPrivs|Seccomp:|SigBlk|SigIgn)/ { sub(/^0+/, "", $2); print $1 $2 }' \
				/proc/self/status | xargs`,
		),
		"0\nSigBlk: SigIgn: CapInh: CapPrm:a00405fb CapEff:a00405fb CapBnd:a00405fb CapAmb: NoNewPrivs: Seccomp:2",
	)
	expect(t, "descriptors", h.ok("exec", "box", "ls", "/proc/self/fd"), "0\n1\n2\n3")
	expect(
		t,
		"environment",
		h.ok("exec", "box", "env"),
		"HOME=/root\nHOSTNAME=box\nLANG=C.UTF-8\nOMP_NUM_THREADS=1\n"+
			"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	)
	expect(
		t,
		"devices",
		h.sh("box", "echo /dev/*"),
		"/dev/fd /dev/full /dev/null /dev/ptmx /dev/pts /dev/random /dev/shm /dev/stderr /dev/stdin /dev/stdout "+
			"/dev/tty /dev/urandom /dev/zero",
	)
	expect(t, "what got through", h.sh("box", `
		try() { if sh -c "$1" >/dev/null 2>&1; then echo "$1"; fi; }
		try 'unshare --user true'
		try 'unshare --cgroup true'
		try 'cat /proc/1/environ'
		try 'readlink /proc/1/fd/4'
		try 'chmod 777 /.nativesandbox-agent'
		try 'touch /.nativesandbox/planted'
		try 'touch /dev/planted'
		try 'echo x >/proc/sys/kernel/hostname'
		try 'grep -q . /proc/keys /proc/timer_list'
		try 'grep -vE ":/(exec-[0-9]+)?$" /proc/self/cgroup'
		try 'ls `+h.root+`'
		signals=$(seq 64); for round in 1 2 3 4 5; do
			for signal in $signals; do kill -CHLD 1; kill -$signal 1; done
		done 2>/dev/null; true`), "")
	expect(t, "the agent after every signal", h.sh("box", "echo alive"), "alive")
}

// witnesses starts processes that would notice a kill which takes them one by one:
// some fork all the time, and others wait for a process that is far ahead of them in the list.
const witnesses = `mkfifo /dev/shm/pipe$$; sleep 300 >/dev/shm/pipe$$ &
	exec 3</dev/shm/pipe$$
	for i in $(seq 100); do (read -r line <&3; echo "a pipe was closed" >&2) & done
	for i in 1 2 3 4; do (for j in $(seq 100000); do (:) || echo "a child was killed" >&2; done) & done
	sleep 0.1; echo ready; wait`

func TestKernelKillsAllProcessesAtOnce(t *testing.T) {
	h := newHost(t)
	for way, end := range map[string]func(*running){
		"a caller's Ctrl-C": func(r *running) { r.signal(syscall.SIGINT) },
		"stop":              func(*running) { h.ok("stop", "box") },
		"a rebuild":         func(*running) { h.ok("create", "box", "--replace", "--network", "none") },
		"rm":                func(*running) { h.ok("rm", "box") },
	} {
		h.limited("box", "pids.max", "512", "--cpus", "2")
		r := h.background("exec", "box", "sh", "-c", witnesses)
		end(r)
		got := r.wait()
		if got.code < 128 || strings.Count(got.stderr, "\n") != strings.Count(got.stderr, "nativesandbox: ") {
			t.Errorf("a process saw %s coming: status %d, stderr %.300q", way, got.code, got.stderr)
		}
	}
	h.limited("box", "pids.max", "512", "--cpus", "2")
	end := h.exec("--timeout", "1s", "box", "sh", "-c", witnesses)
	if end.Signal != "SIGKILL" || end.Stderr != "" {
		t.Errorf("a process saw the timeout coming: signal %q, stderr %.300q", end.Signal, end.Stderr)
	}
}
