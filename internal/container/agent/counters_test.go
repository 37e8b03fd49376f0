package agent

import (
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

func TestACounterIsFoundByItsWholeKey(t *testing.T) {
	folder := newCgroupFolder(t, v1)
	folder.write("stat", "oom_kill_disable 1\n"+strings.Repeat("other 5\n", 1000)+"oom_kill 7\n")
	folder.write("single", "42\n")
	expect(t, "after a key that it begins", counter(folder.memory, "stat", "oom_kill"), 7)
	expect(t, "with no key", counter(folder.memory, "single", ""), 42)
	expect(t, "a missing key", counter(folder.memory, "stat", "oom"), 0)
	expect(t, "a missing file", counter(folder.memory, "missing", ""), 0)
}

func TestAnEndingHasTheSameCountersOnV1AndV2(t *testing.T) {
	for unified, files := range map[bool]map[string]string{
		v1: {
			"memory.oom_control":        "oom_kill_disable 0\noom_kill 1\n",
			"memory.max_usage_in_bytes": "4096\n",
			"cpuacct.usage":             "3000000\n",
		},
		v2: {
			"memory.events": "oom 0\noom_kill 1\n",
			"memory.peak":   "4096\n",
			"cpu.stat":      "usage_usec 3000\nuser_usec 1\n",
		},
	} {
		folder := newCgroupFolder(t, unified)
		var ending agentproto.Ending
		folder.command().measure(&ending)
		expect(t, "with no counters", ending, agentproto.Ending{})

		folder.write("job/pids.current", "2\n")
		for name, content := range files {
			folder.write("job/"+name, content)
		}
		folder.command().measure(&ending)
		want := agentproto.Ending{OOMKilled: true, Lingering: true, PeakMemory: 4096, CPUTime: 3 * time.Millisecond}
		expect(t, "with counters", ending, want)
	}
}

func TestRefusedForksIncludeTheSandboxsOnlyOnV2(t *testing.T) {
	for unified, want := range map[bool]int64{v1: 2, v2: 12} {
		folder := newCgroupFolder(t, unified)
		folder.write("job/pids.events", "max 2\n")
		folder.write("pids.events", "max 10\n")
		expect(t, "refused forks", folder.command().refusedForks(), want)
	}
}
