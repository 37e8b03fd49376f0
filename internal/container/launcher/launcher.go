// Package launcher is the work of nativesandbox-launcher: it mounts a sandbox's /dev and /sys/fs/cgroup,
// and has libcontainer start the agent. It changes the mounts and the cgroups of the process that calls it,
// so no other program may import it.
package launcher

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/opencontainers/cgroups"
	"github.com/opencontainers/runc/libcontainer"
	"golang.org/x/sys/unix"
)

// Container is a launch.Plan whose root has been mounted.
type Container struct {
	// Root is a folder in a tmpfs that ends with this process.
	Root     string
	Hostname string
	// UID and GID are the host's ids for the sandbox's root user.
	UID, GID int
	Rootless bool

	// The rest are as in launch.Plan.
	ShmBytes     int64
	Capabilities []string
	OneID        bool
	Unified      bool
	AgentCgroups []string
	WorkCgroups  map[string]string
	Quotas       map[string]string
}

// WarmUp fills caches that Start needs. That is a millisecond's work, which can be done while the host
// makes the cgroups.
func WarmUp() {
	_, _ = json.Marshal(libcontainer.State{})
	if !cgroups.IsCgroup2UnifiedMode() {
		_, _ = cgroups.FindCgroupMountpoint(cgroupMountPoint, "none") // reads the table of mounts
	}
}

// Start starts the container, and returns the agent's pid. The caller must be locked to its thread,
// in a mount namespace from which no mount propagates.
func Start(c *Container) (pid int, err error) {
	scratch := filepath.Dir(c.Root)
	dev := filepath.Join(scratch, "dev")
	cgroupView := filepath.Join(scratch, "cgroup")
	unix.Umask(0o022)
	if err := c.mountDev(dev); err != nil {
		return 0, fmt.Errorf("make the sandbox's /dev: %w", err)
	}
	cpuMax, err := c.mountCgroupView(cgroupView)
	if err != nil {
		return 0, fmt.Errorf("show the sandbox its cgroup: %w", err)
	}
	meminfo, err := c.makeStandIn(filepath.Join(scratch, "meminfo"))
	if err != nil {
		return 0, fmt.Errorf("make the sandbox's /proc/meminfo: %w", err)
	}
	onlineCPUs, err := c.makeStandIn(filepath.Join(scratch, "online"))
	if err != nil {
		return 0, fmt.Errorf("make the sandbox's list of CPUs: %w", err)
	}
	if err := c.joinAgentCgroups(); err != nil {
		return 0, fmt.Errorf("join the agent's cgroup: %w", err)
	}
	if err := c.hideHostCgroups(cgroupView); err != nil {
		return 0, fmt.Errorf("hide the host's cgroups: %w", err)
	}
	config := c.config(dev, cgroupView, meminfo.Name(), onlineCPUs.Name())
	container, err := libcontainer.Create(scratch, "container", config)
	if err != nil {
		return 0, err
	}
	agent := c.agentProcess()
	agent.ExtraFiles = append(agent.ExtraFiles, meminfo, onlineCPUs) // as agentproto.MeminfoFD and OnlineCPUsFD
	if cpuMax != nil {
		agent.ExtraFiles = append(agent.ExtraFiles, cpuMax) // as agentproto.CPUMaxFD
	}
	if err := container.Run(agent); err != nil {
		return 0, fmt.Errorf("%w; `nativesandbox doctor` checks the host", err)
	}
	return agent.Pid()
}
