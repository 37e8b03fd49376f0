package cgroup

import (
	"errors"
	"fmt"
	"strconv"
	"syscall"

	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// ErrMemoryInUse means that the processes hold more memory than a new limit allows.
var ErrMemoryInUse = errors.New("more than that is in use")

// Update changes the limits of a group in use, and reads them back. It kills no process: a memory limit
// beneath what the kernel cannot free gives ErrMemoryInUse, and changes nothing. Processes beyond a lower
// pids limit run on, and no new one starts. It may be called again after it failed or was killed half-way.
func (g Group) Update(limits Limits) error {
	if err := limits.check(); err != nil {
		return err
	}
	if err := g.updateMemory(limits.Memory); err != nil {
		return err
	}
	if err := g.updateCPUs(limits); err != nil {
		return err
	}
	if err := write(g.workFile("pids.max"), strconv.Itoa(limits.Pids)); err != nil {
		return fmt.Errorf("set the pids limit: %w", err)
	}
	return g.Verify(limits)
}

func (g Group) updateCPUs(limits Limits) error {
	file, value := "cpu.cfs_quota_us", strconv.FormatInt(limits.quota(), 10)
	if g.IsUnified() {
		file, value = "cpu.max", limits.CPUMax()
	}
	err := write(g.workFile(file), value)
	if errors.Is(err, syscall.EINVAL) {
		return tooManyCPUs(limits)
	}
	if err != nil {
		return fmt.Errorf("set the CPU limit: %w", err)
	}
	return nil
}

func (g Group) updateMemory(limit units.Size) error {
	// Trying a limit that cannot be met would cost the processes their page cache and their time.
	if pinned := g.pinnedMemory(); pinned > limit.Bytes() {
		return memoryInUse(pinned)
	}
	if g.IsUnified() {
		return g.updateMemoryV2(limit.Bytes())
	}
	return g.updateMemoryV1(limit.Bytes())
}

// pinnedMemory is the least that the kernel cannot free without swap: heaps, stacks and the files of a tmpfs.
func (g Group) pinnedMemory() (bytes int64) {
	for _, key := range []string{"active_anon", "inactive_anon", "unevictable"} {
		if !g.IsUnified() {
			key = "total_" + key
		}
		count, _ := g.counter("memory.stat", key) // without it, the kernel still has the last word
		bytes += count
	}
	return bytes
}

// updateMemoryV1 leans on the kernel, which frees what it can and says EBUSY if that is too little.
func (g Group) updateMemoryV1(limit int64) error {
	files := []string{"memory.limit_in_bytes"}
	if g.accountsSwap() {
		// The limit of memory and swap together may never be the lower of the two.
		const withSwap = "memory.memsw.limit_in_bytes"
		if before, _ := g.counter(withSwap, ""); limit > before {
			files = []string{withSwap, files[0]}
		} else {
			files = append(files, withSwap)
		}
	}
	for _, file := range files {
		err := write(g.workFile(file), strconv.FormatInt(limit, 10))
		if errors.Is(err, syscall.EBUSY) {
			used, _ := g.counter("memory.usage_in_bytes", "")
			return memoryInUse(used)
		}
		if err != nil {
			return fmt.Errorf("set the memory limit: %w", err)
		}
	}
	return nil
}

// updateMemoryV2 tries the limit as memory.high, which frees what it can.
// A write to memory.max would kill for the rest.
func (g Group) updateMemoryV2(limit int64) (err error) {
	value := strconv.FormatInt(limit, 10)
	defer func() { err = errors.Join(err, write(g.workFile("memory.high"), "max")) }()
	if before, _ := g.counter("memory.max", ""); limit == before {
		return nil
	}
	if err := write(g.workFile("memory.high"), value); err != nil {
		return fmt.Errorf("try the memory limit: %w", err)
	}
	usage, err := g.Usage()
	if err != nil {
		return err
	}
	if usage.Memory.Bytes() > limit {
		return memoryInUse(usage.Memory.Bytes())
	}
	if err := write(g.workFile("memory.max"), value); err != nil {
		return fmt.Errorf("set the memory limit: %w", err)
	}
	return nil
}

func memoryInUse(bytes int64) error {
	return fmt.Errorf("%w (%s)", ErrMemoryInUse, units.Bytes(bytes).Rounded())
}
