//go:build integration

package integration

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func cgroupFileLines(t *testing.T, path string) []string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(content)), "\n")
}

func TestKernelAgentIsInItsOwnCgroupOrItsCallers(t *testing.T) {
	h := newHost(t)
	h.create("box", "--network", "none")
	processes := h.processes()
	i := slices.IndexFunc(processes, func(process string) bool { return strings.HasSuffix(process, "-agent") })
	if i < 0 {
		t.Fatalf("no agent among %q", processes)
	}
	pid, _, _ := strings.Cut(processes[i], " ")
	callers := cgroupFileLines(t, "/proc/self/cgroup")
	for _, line := range cgroupFileLines(t, "/proc/"+pid+"/cgroup") {
		isOwn := strings.Contains(line, h.cgroupPrefix()) && strings.HasSuffix(line, "/agent")
		if !isOwn && !slices.Contains(callers, line) {
			t.Errorf("the agent is in %s, and its caller in %q", line, callers)
		}
	}
}

func TestKernelStartTurnsOnNoControllerThatItDoesNotUse(t *testing.T) {
	onlyInVM(t, "root")
	enabled := func() []string { return strings.Fields(cgroupFileLines(t, "/sys/fs/cgroup/cgroup.subtree_control")[0]) }
	allowed := append(enabled(), "cpu", "memory", "pids")
	newHost(t).create("box", "--network", "none")
	for _, controller := range enabled() {
		if !slices.Contains(allowed, controller) {
			t.Errorf("%s was turned on for the whole host", controller)
		}
	}
}
