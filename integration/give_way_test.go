//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// sandboxesGivingWay counts those whose cgroup the kernel takes for idle work.
func (h *host) sandboxesGivingWay() (count int) {
	for _, sb := range jsonOf[[]sandbox.Info](h, "ls", "--json") {
		membership, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", sb.AgentPID))
		dir := "/sys/fs/cgroup/cpu"
		line := regexp.MustCompile(`(?m)[:,]cpu(?:,\w+)?:(.*)/agent$`).FindSubmatch(membership)
		if line == nil {
			dir = "/sys/fs/cgroup"
			line = regexp.MustCompile(`(?m)^0::(.*)/agent$`).FindSubmatch(membership)
		}
		if line == nil {
			continue // it has not started yet
		}
		idle, err := os.ReadFile(filepath.Join(dir, string(line[1]), "cpu.idle"))
		require(h.t, err == nil, "cpu.idle, of Linux 5.15")
		if strings.TrimSpace(string(idle)) == "1" {
			count++
		}
	}
	return count
}

func TestOnlyAFunctionThatHasHitALimitGivesWay(t *testing.T) {
	h := newHost(t)
	files := h.functionFiles("hostile.ts", hostileFunction, "neighbour.ts", `export default () => "fine"`)
	g := h.serve(files[0], files[1], "--cpu-time-limit-ms", "200", "--pool-spare-worker=false")
	g.answers("/neighbour", 200, "fine")
	if count := h.sandboxesGivingWay(); count != 0 {
		t.Fatalf("%d sandboxes give way before any limit", count)
	}
	g.answers("/hostile/loop", 504, "CPU time limit")
	eventually(t, "one sandbox gives way", func() bool { return h.sandboxesGivingWay() == 1 })
	g.answers("/hostile/loop", 504, "CPU time limit")
}
