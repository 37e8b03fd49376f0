package main

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// placeAgent sees to it that the container starts in the agent's cgroup, and returns the paths for libcontainer.
func placeAgent(plan *launchPlan) (map[string]string, error) {
	if plan.Unified {
		return map[string]string{"": plan.AgentCgroups[0]}, nil
	}
	// The container inherits them from this thread. Moving it by its pid, as
	// libcontainer would, waits for a grace period of several milliseconds.
	for _, dir := range plan.AgentCgroups {
		if err := os.WriteFile(filepath.Join(dir, "tasks"), []byte("0"), 0); err != nil {
			return nil, err
		}
	}
	return map[string]string{"none": ""}, nil // an empty map would ask for the defaults
}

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
func mountCgroupView(plan *launchPlan, view string) (cpuMax *os.File, err error) {
	if err := os.Mkdir(view, 0o755); err != nil {
		return nil, err
	}
	if !plan.Unified {
		if err := addV2Names(plan, view); err != nil {
			return nil, err
		}
		// A file that was opened through the mount below would keep it from becoming read-only.
		if cpuMax, err = os.OpenFile(filepath.Join(view, "cpu.max"), os.O_WRONLY, 0); err != nil {
			return nil, err
		}
		if err := unix.Mount(view, view, "", unix.MS_BIND, ""); err != nil {
			return nil, err
		}
	}
	return cpuMax, bindWorkCgroups(plan, view)
}

func bindWorkCgroups(plan *launchPlan, view string) error {
	for controller, dir := range plan.WorkCgroups {
		target := filepath.Join(view, controller)
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(dir, target, "", unix.MS_BIND, ""); err != nil {
			return err
		}
	}
	return unix.MountSetattr(unix.AT_FDCWD, view, unix.AT_RECURSIVE, &unix.MountAttr{
		Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOEXEC,
	})
}

func addV2Names(plan *launchPlan, view string) error {
	for name, target := range v2Names {
		if err := os.Symlink(target, filepath.Join(view, name)); err != nil {
			return err
		}
	}
	// These two have no twin on v1, so they are copies.
	var cpuMax []string
	for _, file := range []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"} {
		value, err := os.ReadFile(filepath.Join(plan.WorkCgroups["cpu"], file))
		if err != nil {
			return err
		}
		cpuMax = append(cpuMax, strings.TrimSpace(string(value)))
	}
	if err := os.WriteFile(filepath.Join(view, "cpu.max"), []byte(strings.Join(cpuMax, " ")+"\n"), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(view, "memory.swap.max"), []byte("0\n"), 0o444)
}
