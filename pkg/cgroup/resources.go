package cgroup

import (
	"errors"
	"os"
	"syscall"

	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// This file puts a Group and its Limits in the terms of containerd/cgroups.

// loadV2 returns the manager of a child of dir. With dir as its mount point, it changes nothing above that.
func loadV2(dir, child string) (*cgroup2.Manager, error) {
	return cgroup2.Load("/"+child, cgroup2.WithMountpoint(dir))
}

// setV2 writes those limits of Work that resources has.
func (g Group) setV2(resources *cgroup2.Resources) error {
	work, err := loadV2(g.Dirs[Unified], Work)
	if err != nil {
		return err
	}
	return work.Update(resources)
}

// workV1 is the path of Work for a v1 controller whose root is "/". Each controller takes its own name as
// the folder that it is mounted on, so the path climbs out of that to wherever Locate found the hierarchy.
func (g Group) workV1(controller string) string { return ".." + g.Path(controller, Work) }

func (g Group) setCPUs(limits Limits) error {
	quota := new(limits.quota())
	period := new(uint64(periodMicroseconds))
	var err error
	if g.IsUnified() {
		err = g.setV2(&cgroup2.Resources{CPU: &cgroup2.CPU{Max: cgroup2.NewCPUMax(quota, period)}})
	} else {
		err = g.setCPUsV1(&specs.LinuxCPU{Quota: quota, Period: period})
	}
	if errors.Is(err, syscall.EINVAL) {
		return unsupported("%g cpus are more than the cgroup above has; ask for fewer", limits.CPUs)
	}
	if err != nil {
		return unsupported("set the CPU limit: %w; use a kernel with CONFIG_CFS_BANDWIDTH", err)
	}
	return nil
}

// setCPUsV1 lifts the quotas of Work's children if they are in the way, since v1 refuses a quota beneath a child's.
// It tries several times, because a child may be made meanwhile.
func (g Group) setCPUsV1(limit *specs.LinuxCPU) (err error) {
	for range 10 {
		err = cgroup1.NewCpu("/").Update(g.workV1("cpu"), &specs.LinuxResources{CPU: limit})
		if !errors.Is(err, syscall.EINVAL) {
			break
		}
		children, _ := os.ReadDir(g.Path("cpu", Work))
		for _, child := range children {
			if child.IsDir() {
				_ = write(g.Path("cpu", Work, child.Name(), "cpu.cfs_quota_us"), "-1") // it may have gone
			}
		}
	}
	return err
}

func (g Group) setPids(limit int) error {
	if g.IsUnified() {
		return g.setV2(&cgroup2.Resources{Pids: &cgroup2.Pids{Max: int64(limit)}})
	}
	resources := &specs.LinuxResources{Pids: &specs.LinuxPids{Limit: new(int64(limit))}}
	return cgroup1.NewPids("/").Update(g.workV1("pids"), resources)
}
