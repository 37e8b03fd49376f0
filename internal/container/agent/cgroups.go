package agent

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// cgroups gives each command a child of the workloads' cgroup, so that all its
// processes can be found and killed, and the kernel's counters are its own.
type cgroups struct {
	unified                        bool
	parents                        []int // the workloads' folder in each hierarchy that has children
	memory, pids, cpuacct, freezer int   // those of parents that have the controller
	cpu                            int   // likewise, or -1 if commands share the workloads' cgroup there
	shared                         []int // v1: the workloads' tasks files
	namespace                      int   // v2: the cgroup namespace that commands join
	pauseFile                      int   // freezes all workloads

	killing sync.Mutex // held while a command is frozen to be killed

	mutex     sync.Mutex
	made      int
	limits    agentproto.Limits
	children  map[string]bool  // the names of all that exist
	spare     *commandCgroup   // made between commands, when nobody waits
	lingering []*commandCgroup // of commands that ended and left processes
}

// commandCgroup is one command's cgroup.
type commandCgroup struct {
	*cgroups
	name  string
	entry []int // v2: its folder; v1: its tasks files
}

func newCgroups(specs []agentproto.Cgroup, files []*os.File, pauseFile *os.File) *cgroups {
	c := &cgroups{cpu: -1, freezer: -1, pauseFile: agentproto.Descriptor(pauseFile), children: map[string]bool{}}
	folders := map[string]*int{
		"memory": &c.memory, "pids": &c.pids, "cpu": &c.cpu, "cpuacct": &c.cpuacct, "freezer": &c.freezer,
	}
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
func (c *cgroups) take() (*commandCgroup, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if spare := c.spare; spare != nil {
		c.spare = nil
		return spare, nil
	}
	return c.makeChild()
}

// makeSpare makes the cgroup of the first command ahead of it.
func (c *cgroups) makeSpare() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.spare, _ = c.makeChild() // take tries again, and reports
}

func (c *cgroups) makeChild() (*commandCgroup, error) {
	c.made++
	group := &commandCgroup{cgroups: c, name: "exec-" + strconv.Itoa(c.made)}
	entry := group.name + "/tasks"
	flags := unix.O_WRONLY
	if c.unified {
		entry = group.name
		flags = unix.O_PATH
	}
	for _, parent := range c.parents {
		var fd int
		err := unix.Mkdirat(parent, group.name, 0o755)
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
	c.children[group.name] = true
	_ = c.copyLimits(group.name) // without the copies, the limits still hold
	return group, nil
}

// release removes a command's cgroup, now or once its last process has gone.
func (g *commandCgroup) release() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.closeEntry()
	if !g.remove() {
		g.lingering = append(g.lingering, g)
	}
	if g.spare == nil && g.made > 1 { // many sandboxes run only one command
		g.spare, _ = g.makeChild() // take tries again, and reports
	}
}

func (c *cgroups) removeEmptied() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.lingering = slices.DeleteFunc(c.lingering, (*commandCgroup).remove)
}

func (g *commandCgroup) closeEntry() {
	for _, fd := range g.entry {
		unix.Close(fd)
	}
	g.entry = nil
}

func (g *commandCgroup) remove() (gone bool) {
	for _, parent := range g.parents {
		if errors.Is(unix.Unlinkat(parent, g.name, unix.AT_REMOVEDIR), unix.EBUSY) {
			return false
		}
	}
	delete(g.children, g.name)
	return true
}
