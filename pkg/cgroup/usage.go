package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/containerd/cgroups/v3/cgroup1"
	v1stats "github.com/containerd/cgroups/v3/cgroup1/stats"
	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// Usage is the kernel's count for Work.
type Usage struct {
	Memory           units.Size // less the page cache that the kernel would drop first
	Cache            units.Size // the page cache, all of it
	CPUTime          time.Duration
	Periods          int64 // of 100 ms, in which a process ran
	ThrottledPeriods int64
	Throttled        time.Duration
	Pids             int64
}

// Usage reads the counters.
func (g Group) Usage() (Usage, error) {
	usage, _, err := g.measure()
	return usage, err
}

// measure also returns the least memory that the kernel cannot free without swap:
// heaps, stacks and the files of a tmpfs.
func (g Group) measure() (usage Usage, pinned int64, err error) {
	if g.IsUnified() {
		return g.measureV2()
	}
	return g.measureV1()
}

func (g Group) measureV1() (usage Usage, pinned int64, err error) {
	metrics := &v1stats.Metrics{CPU: &v1stats.CPUStat{Usage: &v1stats.CPUUsage{}, Throttling: &v1stats.Throttle{}}}
	notInEveryKernel := cgroup1.IgnoreModules("memsw", "kmem", "kmem.tcp")
	err = errors.Join(
		cgroup1.NewMemory("/", notInEveryKernel).Stat(g.workV1("memory"), metrics),
		cgroup1.NewCpu("/").Stat(g.workV1("cpu"), metrics),
		cgroup1.NewCpuacct("/").Stat(g.workV1("cpuacct"), metrics),
		cgroup1.NewPids("/").Stat(g.workV1("pids"), metrics),
	)
	if err != nil {
		return Usage{}, 0, err
	}
	memory := metrics.Memory
	throttling := metrics.CPU.Throttling
	usage = Usage{
		Memory:           withoutCache(memory.Usage.Usage, memory.TotalInactiveFile),
		Cache:            units.Bytes(int64(memory.TotalCache)),
		CPUTime:          time.Duration(metrics.CPU.Usage.Total),
		Periods:          int64(throttling.Periods),
		ThrottledPeriods: int64(throttling.ThrottledPeriods),
		Throttled:        time.Duration(throttling.ThrottledTime),
		Pids:             int64(metrics.Pids.Current),
	}
	return usage, int64(memory.TotalActiveAnon + memory.TotalInactiveAnon + memory.TotalUnevictable), nil
}

func (g Group) measureV2() (usage Usage, pinned int64, err error) {
	work, err := loadV2(g.Dirs[Unified], Work)
	if err != nil {
		return Usage{}, 0, err
	}
	metrics, err := work.StatFiltered(cgroup2.StatPids | cgroup2.StatCPU | cgroup2.StatMemory)
	if err != nil {
		return Usage{}, 0, err
	}
	if metrics.Pids.Limit == 0 { // containerd/cgroups reads a missing file as 0, which no limit is
		return Usage{}, 0, fmt.Errorf("read %s: %w", g.workFile("pids.max"), fs.ErrNotExist)
	}
	memory := metrics.Memory
	usage = Usage{
		Memory:           withoutCache(memory.Usage, memory.InactiveFile),
		Cache:            units.Bytes(int64(memory.File)),
		CPUTime:          time.Duration(metrics.CPU.UsageUsec) * time.Microsecond,
		Periods:          int64(metrics.CPU.NrPeriods),
		ThrottledPeriods: int64(metrics.CPU.NrThrottled),
		Throttled:        time.Duration(metrics.CPU.ThrottledUsec) * time.Microsecond,
		Pids:             int64(metrics.Pids.Current),
	}
	return usage, int64(memory.ActiveAnon + memory.InactiveAnon + memory.Unevictable), nil
}

// withoutCache allows for the two counters being read at different moments.
func withoutCache(used, cache uint64) units.Size {
	return units.Bytes(int64(used - min(used, cache)))
}
