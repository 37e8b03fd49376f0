package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// makeFolders opens them to all whatever the umask, since workloads read their limits as another user.
func (g Group) makeFolders() error {
	for _, folder := range g.Folders() {
		for _, dir := range []string{folder, filepath.Join(folder, Agent), filepath.Join(folder, Work)} {
			err := os.Mkdir(dir, 0o755)
			if err == nil {
				err = os.Chmod(dir, 0o755)
			}
			if err != nil && (g.Scope == "" || !errors.Is(err, os.ErrExist)) {
				return unsupported("%w; run where %s is writable, which in a container takes --privileged", err, mountPoint)
			}
		}
	}
	return nil
}

func (g Group) createV1(limits Limits) error {
	if err := g.makeFolders(); err != nil {
		return err
	}
	memory := &specs.LinuxMemory{Limit: new(limits.Memory.Bytes()), Swappiness: new(uint64(0))}
	if g.accountsSwap() {
		memory.Swap = memory.Limit // of memory and swap together
	}
	resources := &specs.LinuxResources{
		Memory: memory,
		CPU:    &specs.LinuxCPU{Quota: new(limits.quota()), Period: new(uint64(periodMicroseconds))},
		Pids:   &specs.LinuxPids{Limit: new(int64(limits.Pids))},
	}
	// Each controller takes its own name as the folder that it is mounted on,
	// so the paths climb out of that to wherever Locate found the hierarchy.
	work := func(controller string) string { return ".." + g.Path(controller, Work) }
	if err := cgroup1.NewCpu("/").Create(work("cpu"), resources); errors.Is(err, syscall.EINVAL) {
		return tooManyCPUs(limits)
	} else if err != nil {
		return unsupported("set the CPU limit: %w; use a kernel with CONFIG_CFS_BANDWIDTH", err)
	}
	if err := errors.Join(
		cgroup1.NewMemory("/").Create(work("memory"), resources),
		cgroup1.NewPids("/").Create(work("pids"), resources),
		// Inherited from a parent that has it off, it would hang a workload at its limit.
		write(g.workFile("memory.oom_control"), "0"),
	); err != nil {
		return unsupported("set the limits: %w; `nativesandbox doctor` checks the host", err)
	}
	return nil
}

func tooManyCPUs(limits Limits) error {
	return unsupported("%g cpus are more than the cgroup above has; ask for fewer", limits.CPUs)
}

func (g Group) createV2(limits Limits) error {
	dir := g.Dirs[Unified]
	if g.Scope == "" {
		if err := passOn(filepath.Dir(dir)); err != nil {
			return err
		}
	}
	if err := g.makeFolders(); err != nil {
		return err
	}
	if err := passOn(dir); err != nil {
		return err
	}
	resources := &cgroup2.Resources{
		Memory: &cgroup2.Memory{Max: new(limits.Memory.Bytes())},
		CPU:    &cgroup2.CPU{Max: cgroup2.NewCPUMax(new(limits.quota()), new(uint64(periodMicroseconds)))},
		Pids:   &cgroup2.Pids{Max: int64(limits.Pids)},
	}
	if g.accountsSwap() {
		resources.Memory.Swap = new(int64(0))
	}
	work, err := cgroup2.Load("/"+Work, cgroup2.WithMountpoint(dir))
	if err == nil {
		err = work.Update(resources)
	}
	if err == nil { // so that each child has counters of its own
		err = write(g.workFile("cgroup.subtree_control"), "+memory +pids")
	}
	if err != nil {
		return unsupported("set the limits: %w; `nativesandbox doctor` checks the host", err)
	}
	return nil
}

// passOn gives the controllers to the children of dir.
func passOn(dir string) error {
	missing := lacking(dir, "cgroup.subtree_control")
	if len(missing) == 0 {
		return nil
	}
	if err := write(filepath.Join(dir, "cgroup.subtree_control"), "+"+strings.Join(missing, " +")); err != nil {
		if os.Geteuid() != 0 {
			return notDelegated()
		}
		return unsupported("enable %s: %w; enable them in each cgroup above it", strings.Join(missing, ", "), err)
	}
	return nil
}
