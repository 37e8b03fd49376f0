package launcher

import (
	"os"
	"path/filepath"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"
)

// libcontainer must not manage the container's cgroups. On v1 it would make one at the same path in every
// hierarchy, whatever the caller's own cgroup there. On v2 it would turn on every controller in every ancestor.
// It has no switch for that, but it does run a container without cgroups where it may not write to them.
// So the launcher joins the agent's cgroups, which the container inherits, and leaves libcontainer none to write to.

const cgroupMountPoint = "/sys/fs/cgroup"

// joinAgentCgroups moves the caller. On v1 it moves only the calling thread, which spares the kernel
// the grace period of several milliseconds that moving a whole process takes.
func (c *Container) joinAgentCgroups() error {
	members := "tasks"
	if c.Unified {
		members = "cgroup.procs"
	}
	for _, dir := range c.AgentCgroups {
		if err := os.WriteFile(filepath.Join(dir, members), []byte("0"), 0); err != nil {
			return err
		}
	}
	return nil
}

// hideHostCgroups covers /sys/fs/cgroup, in this mount namespace alone, with mounts that are read-only.
func (c *Container) hideHostCgroups(view string) error {
	if c.Unified {
		return bind(view, cgroupMountPoint)
	}
	if err := unix.Mount("tmpfs", cgroupMountPoint, "tmpfs", inert, "mode=755"); err != nil {
		return os.NewSyscallError("mount "+cgroupMountPoint, err)
	}
	// libcontainer looks for the hierarchies elsewhere unless it finds a cgroup mount here, and it insists on
	// one named devices. The workloads' cgroup will do, since it is still empty and the view of it is read-only.
	devices := filepath.Join(cgroupMountPoint, "devices")
	if err := os.Mkdir(devices, 0o755); err != nil {
		return err
	}
	if err := bind(filepath.Join(view, "pids"), devices); err != nil {
		return err
	}
	return makeReadOnly(cgroupMountPoint)
}

// noCgroup names a place beneath /sys/fs/cgroup that, once that is hidden, can be neither made nor joined.
// libcontainer goes on without it as long as Rootless is set and Path is not.
func (c *Container) noCgroup() *cgroups.Cgroup {
	config := &cgroups.Cgroup{
		Parent:    "/", // with a relative one, libcontainer would follow the host's table of mounts
		Rootless:  true,
		Resources: &cgroups.Resources{},
	}
	if c.Unified {
		config.Name = "none"
	}
	return config
}
