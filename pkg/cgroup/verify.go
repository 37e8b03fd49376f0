package cgroup

import (
	"os"
	"strconv"
	"strings"
)

// Verify reads each limit back from the kernel.
func (g Group) Verify(limits Limits) error {
	memory := strconv.FormatInt(limits.Memory.Bytes(), 10)
	type setting struct{ file, want string }
	settings := []setting{{"pids.max", strconv.Itoa(limits.Pids)}}
	swap := setting{"memory.swap.max", "0"}
	if g.IsUnified() {
		settings = append(settings, setting{"memory.max", memory}, setting{"cpu.max", limits.CPUMax()})
	} else {
		settings = append(settings,
			setting{"memory.limit_in_bytes", memory},
			setting{"memory.use_hierarchy", "1"},
			setting{"cpu.cfs_quota_us", strconv.FormatInt(limits.quota(), 10)},
			setting{"cpu.cfs_period_us", strconv.Itoa(periodMicroseconds)})
		swap = setting{"memory.memsw.limit_in_bytes", memory}
	}
	if g.accountsSwap() {
		settings = append(settings, swap)
	} else if hostHasSwap() {
		return unsupported("the host has swap that the kernel does not account, " +
			"so a workload could outgrow its memory limit; boot with swapaccount=1, or run `swapoff -a`")
	}
	for _, s := range settings {
		got, err := g.read(s.file)
		if err != nil {
			return unsupported("%w; use a kernel that has this control", err)
		}
		if got != s.want {
			return unsupported("%s reads %s after it was set to %s; stop whatever else manages that cgroup",
				g.workFile(s.file), got, s.want)
		}
	}
	return nil
}

func (g Group) accountsSwap() bool {
	file := "memory.memsw.limit_in_bytes"
	if g.IsUnified() {
		file = "memory.swap.max"
	}
	_, err := os.Stat(g.workFile(file))
	return err == nil
}

// swapsFile is a variable for the tests of a host that has swap.
var swapsFile = "/proc/swaps"

func hostHasSwap() bool {
	table, _ := os.ReadFile(swapsFile) // a kernel without swap has no such file
	return strings.Count(string(table), "\n") > 1
}
