package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// makeFolders opens them to all whatever the umask, since workloads read their limits as another user.
// containerd/cgroups would leave them to the umask, and would take over a folder that is already there.
func (g Group) makeFolders() error {
	const remedy = "run where " + mountPoint + " is writable, which in a container takes --privileged"
	for _, folder := range g.Folders() {
		for _, dir := range []string{folder, filepath.Join(folder, Agent), filepath.Join(folder, Work)} {
			err := os.Mkdir(dir, 0o755)
			if err == nil {
				err = os.Chmod(dir, 0o755)
			}
			madeForScope := g.Scope != "" && errors.Is(err, os.ErrExist)
			if err != nil && !madeForScope {
				return unsupported("%w; %s", err, remedy)
			}
		}
	}
	return nil
}

func (g Group) createV1(limits Limits) error {
	if err := g.makeFolders(); err != nil {
		return err
	}
	if err := g.setCPUs(limits); err != nil {
		return err
	}
	memory := &specs.LinuxMemory{Limit: new(limits.Memory.Bytes()), Swappiness: new(uint64(0))}
	if g.accountsSwap() {
		memory.Swap = memory.Limit // of memory and swap together
	}
	return limitsRefused(
		cgroup1.NewMemory("/").Create(g.workV1("memory"), &specs.LinuxResources{Memory: memory}),
		g.setPids(limits.Pids),
		// Inherited from a parent that has it off, the OOM killer would let a workload hang at its limit.
		// containerd/cgroups can only turn it off.
		write(g.workFile("memory.oom_control"), "0"),
	)
}

func (g Group) createV2(limits Limits) error {
	dir := g.Dirs[Unified]
	if g.Scope == "" {
		if err := enableControllersFor(dir); err != nil {
			return err
		}
	}
	if err := g.makeFolders(); err != nil {
		return err
	}
	if err := enableControllersFor(filepath.Join(dir, Work)); err != nil {
		return err
	}
	if err := g.setCPUs(limits); err != nil {
		return err
	}
	memory := &cgroup2.Memory{Max: new(limits.Memory.Bytes())}
	if g.accountsSwap() {
		memory.Swap = new(int64(0))
	}
	return limitsRefused(
		g.setV2(&cgroup2.Resources{Memory: memory}),
		g.setPids(limits.Pids),
	)
}

// limitsRefused returns nil if all its arguments are.
func limitsRefused(errs ...error) error {
	if err := errors.Join(errs...); err != nil {
		return unsupported("set the limits: %w; `nativesandbox doctor` checks the host", err)
	}
	return nil
}

// enableControllersFor has the parent of dir give it the controllers, unless it does already.
func enableControllersFor(dir string) error {
	parent := filepath.Dir(dir)
	missing := missingControllers(parent, "cgroup.subtree_control")
	if len(missing) == 0 {
		return nil
	}
	manager, err := loadV2(parent, filepath.Base(dir))
	if err != nil {
		return err
	}
	err = manager.ToggleControllers(missing, cgroup2.Enable)
	if err == nil {
		return nil
	}
	if os.Geteuid() != 0 {
		return notDelegated()
	}
	return unsupported("enable %s: %w; enable them in each cgroup above it", strings.Join(missing, ", "), err)
}
