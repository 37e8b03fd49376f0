package cgroup

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/containerd/cgroups/v3"
	"github.com/moby/sys/mountinfo"
)

// Supply is how much of something a limit leaves.
type Supply struct{ Free, Total int64 }

// Headroom is what the caller's own cgroup and those above it leave, with a Supply for each that has a limit.
type Headroom struct{ Memory, Pids []Supply }

// OwnHeadroom changes nothing. It leaves out what it cannot read.
func OwnHeadroom() Headroom { return headroomOf(ownFolders()) }

// ownFolders are the caller's cgroups for memory and pids, with their ancestors.
var ownFolders = sync.OnceValue(func() (folders []string) {
	own, ownV2, err := cgroups.ParseCgroupFileUnified("/proc/self/cgroup")
	if err != nil {
		return nil
	}
	if cgroups.Mode() == cgroups.Unified {
		return withAncestors(filepath.Join(mountPoint, ownV2))
	}
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup"))
	group, _ := locateV1(mounts, own, ".")
	return slices.Concat(withAncestors(group.Dirs["memory"]), withAncestors(group.Dirs["pids"]))
})

func withAncestors(folder string) (folders []string) {
	for ; strings.HasPrefix(folder, mountPoint); folder = filepath.Dir(folder) {
		folders = append(folders, folder)
	}
	return folders
}

// memoryFiles are the names in each version: of limits, of the usage, and of the page cache in memory.stat.
var memoryFiles = []struct {
	limits []string
	usage  string
	cache  []string
}{
	{[]string{"memory.max", "memory.high"}, "memory.current", []string{"active_file", "inactive_file"}},
	{[]string{"memory.limit_in_bytes"}, "memory.usage_in_bytes", []string{"total_active_file", "total_inactive_file"}},
}

func headroomOf(folders []string) (room Headroom) {
	for _, folder := range folders {
		if limit, ok := readLimit(folder, "pids.max"); ok {
			used, _ := readLimit(folder, "pids.current")
			room.Pids = append(room.Pids, Supply{Free: limit - used, Total: limit})
		}
		for _, files := range memoryFiles {
			if limit, ok := readLimit(folder, files.limits...); ok {
				used, _ := readLimit(folder, files.usage)
				used -= min(sumOfStats(folder, files.cache), used) // the kernel drops the cache before it kills
				room.Memory = append(room.Memory, Supply{Free: limit - used, Total: limit})
			}
		}
	}
	return room
}

// readLimit returns the least number in some files. For no limit, v2 has "max", and v1 a number near the largest.
func readLimit(folder string, files ...string) (least int64, found bool) {
	least = math.MaxInt64 / 2
	for _, file := range files {
		text, _ := os.ReadFile(filepath.Join(folder, file))
		number, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if err == nil && number < least {
			least = number
			found = true
		}
	}
	return least, found
}

func sumOfStats(folder string, names []string) (sum int64) {
	text, _ := os.ReadFile(filepath.Join(folder, "memory.stat"))
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if slices.Contains(names, name) {
			number, _ := strconv.ParseInt(value, 10, 64)
			sum += number
		}
	}
	return sum
}
