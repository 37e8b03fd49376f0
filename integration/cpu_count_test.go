//go:build integration

package integration

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestKernelEveryWayOfCountingCPUsGivesTheLimit(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.create("box", "--network", "none", "--cpus", "0.5")
	const counts = `env -i nproc; busybox nproc; getconf _NPROCESSORS_ONLN; grep Cpus_allowed_list /proc/self/status`
	cores := hostShell(t, "grep Cpus_allowed_list /proc/self/status")
	expect(t, "counts, and the cores that it may use", h.sh("box", counts), "1\n1\n1\n"+cores)
	h.ok("update", "box", "--cpus", "1.5")
	expect(t, "after an update", h.sh("box", counts), strings.Repeat(fmt.Sprintln(min(2, runtime.NumCPU())), 3)+cores)
}

func TestRuntimesCountTheSandboxsCPUs(t *testing.T) {
	t.Parallel()
	requirePrograms(t, "/usr/bin/java", "/usr/bin/python3")
	h := newHost(t)
	h.create("box", "--network", "none", "--mount", binDir+":/opt/bin:ro")
	expect(t, "Python", h.ok("exec", "box", "python3", "-c",
		"import os; print(os.cpu_count(), len(os.sched_getaffinity(0)))"), "1 1")
	trace := h.run("exec", "-e", "GODEBUG=schedtrace=1", "box",
		"sh", "-c", "sleep 0.2 | /opt/bin/nativesandbox-bundler")
	if !strings.Contains(trace.stderr, "gomaxprocs=1 ") {
		t.Errorf("Go: %v", trace)
	}
	// The JVM alone sees every core, and still takes the limit from its cgroup.
	log := h.sh("box", "java -Xlog:os=trace -version 2>&1")
	for _, want := range []string{
		fmt.Sprint("sched_getaffinity processor count: ", runtime.NumCPU()), "Initial active processor count set to 1",
	} {
		if !strings.Contains(log, want) {
			t.Errorf("the JVM does not say %q", want)
		}
	}
}
