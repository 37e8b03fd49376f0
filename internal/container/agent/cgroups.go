package agent

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// cgroups gives each command a child of the workloads' cgroup, so that all its
// processes can be found and killed, and the kernel's counters are its own.
type cgroups struct {
	unified                        bool
	parents                        []int // the workloads' folder in each hierarchy that has children
	memory, pids, cpuacct, freezer int   // those of parents that have the controller
	shared                         []int // tasks files of the other v1 hierarchies
	pauseFile                      int   // freezes all workloads

	killing sync.Mutex // held while a command is frozen to be killed

	mutex     sync.Mutex
	made      int
	spare     *child   // made between commands, when nobody waits
	lingering []*child // of commands that ended and left processes
}

// child is one command's cgroup.
type child struct {
	*cgroups
	name  string
	entry []int // v2: its folder; v1: its tasks files
}

func newCgroups(specs []agentproto.Cgroup, files []*os.File, pauseFile *os.File) *cgroups {
	c := &cgroups{freezer: -1, pauseFile: agentproto.Descriptor(pauseFile)}
	folders := map[string]*int{"memory": &c.memory, "pids": &c.pids, "cpuacct": &c.cpuacct, "freezer": &c.freezer}
	for i, spec := range specs {
		fd := agentproto.Descriptor(files[i])
		if spec.Shared {
			c.shared = append(c.shared, fd)
			continue
		}
		c.parents = append(c.parents, fd)
		c.unified = len(spec.Controllers) == 0
		for name, dir := range folders {
			if c.unified || slices.Contains(spec.Controllers, name) {
				*dir = fd
			}
		}
	}
	return c
}

// take returns an unused cgroup.
func (c *cgroups) take() (*child, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if spare := c.spare; spare != nil {
		c.spare = nil
		return spare, nil
	}
	return c.make()
}

func (c *cgroups) make() (*child, error) {
	c.made++
	group := &child{cgroups: c, name: "exec-" + strconv.Itoa(c.made)}
	entry, flags := group.name+"/tasks", unix.O_WRONLY
	if c.unified {
		entry, flags = group.name, unix.O_PATH
	}
	for _, parent := range c.parents {
		fd, err := -1, unix.Mkdirat(parent, group.name, 0o755)
		if err == nil {
			fd, err = unix.Openat(parent, entry, flags|unix.O_CLOEXEC, 0)
		}
		if err != nil {
			group.closeEntry()
			group.remove()
			return nil, fmt.Errorf("make the command's cgroup: %w", err)
		}
		group.entry = append(group.entry, fd)
	}
	return group, nil
}

// release removes a command's cgroup, now or once its last process has gone.
func (g *child) release() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.closeEntry()
	if !g.remove() {
		g.lingering = append(g.lingering, g)
	}
	if g.spare == nil && g.made > 1 { // many sandboxes run only one command
		g.spare, _ = g.make() // take tries again, and reports
	}
}

func (c *cgroups) removeEmptied() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.lingering = slices.DeleteFunc(c.lingering, (*child).remove)
}

func (g *child) closeEntry() {
	for _, fd := range g.entry {
		unix.Close(fd)
	}
	g.entry = nil
}

func (g *child) remove() (gone bool) {
	for _, parent := range g.parents {
		if errors.Is(unix.Unlinkat(parent, g.name, unix.AT_REMOVEDIR), unix.EBUSY) {
			return false
		}
	}
	return true
}

// refusedForks counts for the command where the kernel does. Since Linux 6.11,
// v2 counts only in the cgroup whose limit was hit, for all commands together.
func (g *child) refusedForks() int64 {
	count := counter(g.pids, g.name+"/pids.events", "max")
	if g.unified {
		count += counter(g.pids, "pids.events", "max")
	}
	return count
}

// measure fills in the kernel's counters.
func (g *child) measure(ending *agentproto.Ending) {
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

// counter reads the number after key, or the first one for an empty key. What is missing is 0.
func counter(dir int, path, key string) int64 {
	if key != "" {
		key += " "
	}
	for line := range strings.Lines(string(read(dir, path))) {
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
