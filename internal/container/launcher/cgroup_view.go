package launcher

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"
)

// v2Names are the files of v1 that hold the same figure as one of v2.
var v2Names = map[string]string{
	"memory.max":     "memory/memory.limit_in_bytes",
	"memory.current": "memory/memory.usage_in_bytes",
	"memory.peak":    "memory/memory.max_usage_in_bytes",
	"pids.max":       "pids/pids.max",
	"pids.current":   "pids/pids.current",
}

// mountCgroupView puts at view, read-only, what the sandbox sees at /sys/fs/cgroup.
// On v1 it returns the view's cpu.max, open for the agent to rewrite when the limit changes.
func (c *Container) mountCgroupView(view string) (cpuMax *os.File, err error) {
	if err := os.Mkdir(view, 0o755); err != nil {
		return nil, err
	}
	if !c.Unified {
		if err := c.addV2Names(view); err != nil {
			return nil, err
		}
		// A file that was opened through the mount below would keep it from becoming read-only.
		cpuMax, err = os.OpenFile(filepath.Join(view, "cpu.max"), os.O_WRONLY, 0)
		if err != nil {
			return nil, err
		}
		if err := bind(view, view); err != nil {
			return nil, err
		}
		if err := mountCpuset(filepath.Join(view, "cpuset"), view+"-cpuset"); err != nil {
			return nil, err
		}
	}
	return cpuMax, c.bindWorkCgroups(view)
}

// mountCpuset shows the caller's cpuset, which a sandbox inherits. The JVM ignores all of v1 unless the table
// of mounts has one. That cgroup may have others of the host beneath it, so a copy of its figures covers it.
func mountCpuset(target, copies string) error {
	own, err := cgroups.GetOwnCgroupPath("cpuset")
	if err != nil || !cgroups.PathExists(own) {
		return nil // this host has none to show
	}
	if err := errors.Join(os.Mkdir(target, 0o755), os.Mkdir(copies, 0o755)); err != nil {
		return err
	}
	for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(own, name))
		if err != nil {
			continue // a hierarchy that is mounted with noprefix has other names
		}
		if err := os.WriteFile(filepath.Join(copies, name), value, 0o444); err != nil {
			return err
		}
	}
	if err := bind(own, target); err != nil {
		return err
	}
	return bind(copies, target)
}

func (c *Container) bindWorkCgroups(view string) error {
	for controller, dir := range c.WorkCgroups {
		target := filepath.Join(view, controller)
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
		if err := bind(dir, target); err != nil {
			return err
		}
	}
	return unix.MountSetattr(unix.AT_FDCWD, view, unix.AT_RECURSIVE, &unix.MountAttr{
		Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOEXEC,
	})
}

func (c *Container) addV2Names(view string) error {
	for name, target := range v2Names {
		if err := os.Symlink(target, filepath.Join(view, name)); err != nil {
			return err
		}
	}
	// These two have no twin on v1, so they are copies.
	var cpuMax []string
	for _, file := range []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"} {
		value, err := os.ReadFile(filepath.Join(c.WorkCgroups["cpu"], file))
		if err != nil {
			return err
		}
		cpuMax = append(cpuMax, strings.TrimSpace(string(value)))
	}
	line := strings.Join(cpuMax, " ") + "\n"
	if err := os.WriteFile(filepath.Join(view, "cpu.max"), []byte(line), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(view, "memory.swap.max"), []byte("0\n"), 0o444)
}
