package agent

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// The agent reads the counters itself, since containerd/cgroups needs paths and the agent has only descriptors.

// refusedForks counts for the command where the kernel does. Since Linux 6.11,
// v2 counts only in the cgroup whose limit was hit, for all commands together.
func (g *commandCgroup) refusedForks() int64 {
	count := counter(g.pids, g.name+"/pids.events", "max")
	if g.unified {
		count += counter(g.pids, "pids.events", "max")
	}
	return count
}

// measure fills in the kernel's counters.
func (g *commandCgroup) measure(ending *agentproto.Ending) {
	ending.Lingering = counter(g.pids, g.name+"/pids.current", "") > 0
	if g.unified {
		ending.OOMKilled = counter(g.memory, g.name+"/memory.events", "oom_kill") > 0
		ending.PeakMemory = counter(g.memory, g.name+"/memory.peak", "")
		ending.CPUTime = time.Duration(counter(g.cpuacct, g.name+"/cpu.stat", "usage_usec")) * time.Microsecond
		return
	}
	ending.OOMKilled = counter(g.memory, g.name+"/memory.oom_control", "oom_kill") > 0
	ending.PeakMemory = counter(g.memory, g.name+"/memory.max_usage_in_bytes", "")
	ending.CPUTime = time.Duration(counter(g.cpuacct, g.name+"/cpuacct.usage", ""))
}

// cpuTime is that of all the workloads, in the unit of their cgroup.
func (c *cgroups) cpuTime() int64 {
	if c.unified {
		return counter(c.cpuacct, "cpu.stat", "usage_usec")
	}
	return counter(c.cpuacct, "cpuacct.usage", "")
}

// pagesWritten gives the bytes of the workloads' page cache that wait for the disk, and of their shared memory.
func (c *cgroups) pagesWritten() (unsynced, shared int64) {
	stat := func(key string) int64 { return counter(c.memory, "memory.stat", key) }
	if c.unified {
		return stat("file_dirty") + stat("file_writeback"), stat("shmem")
	}
	return stat("total_dirty") + stat("total_writeback"), stat("total_shmem")
}

// counter reads the number after key, or the first one for an empty key. What is missing is 0.
func counter(dir int, path, key string) int64 { return numberAfter(string(read(dir, path)), key) }

func numberAfter(content, key string) int64 {
	if key != "" {
		key += " "
	}
	for line := range strings.Lines(content) {
		if value, ok := strings.CutPrefix(line, key); ok {
			number, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
			return number
		}
	}
	return 0
}

func read(dir int, path string) []byte {
	fd, err := unix.Openat(dir, path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	for content := make([]byte, 0, 256); ; content = slices.Grow(content, 128) {
		n, _ := unix.Read(fd, content[len(content):cap(content)])
		if n <= 0 {
			return content
		}
		content = content[:len(content)+n]
	}
}
