package cgroup

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/containerd/cgroups/v3/cgroup2"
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
	if err := g.setCPUs(limits); err != nil {
		return err
	}
	if err := g.setPids(limits.Pids); err != nil {
		return fmt.Errorf("set the pids limit: %w", err)
	}
	return g.Verify(limits)
}

// RaiseChildMemory is for a group whose Work has children that hold a copy of its memory limit.
// Call it before an Update that raises the limit, so that no copy is ever the lower of the two.
func (g Group) RaiseChildMemory(limit units.Size) error {
	control := "memory.limit_in_bytes"
	if g.IsUnified() {
		control = "memory.max"
	}
	if limit.Bytes() <= g.number(control) {
		return nil
	}
	children, err := os.ReadDir(g.Path("memory", Work))
	if err != nil {
		return err
	}
	for _, child := range children {
		if !child.IsDir() {
			continue
		}
		err := write(g.Path("memory", Work, child.Name(), control), strconv.FormatInt(limit.Bytes(), 10))
		gone := errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENODEV)
		if err != nil && !gone {
			return fmt.Errorf("raise the memory limit of %s: %w", child.Name(), err)
		}
	}
	return nil
}

func (g Group) updateMemory(limit units.Size) error {
	// Trying a limit that cannot be met would cost the processes their page cache and their time.
	_, pinned, _ := g.measure() // without the count, the kernel still has the last word
	if pinned > limit.Bytes() {
		return memoryInUse(pinned)
	}
	if g.IsUnified() {
		return g.updateMemoryV2(limit.Bytes())
	}
	return g.updateMemoryV1(limit.Bytes())
}

// updateMemoryV1 leans on the kernel, which frees what it can and says EBUSY if that is too little.
// containerd/cgroups writes the two limits in an order in which they cannot be raised.
func (g Group) updateMemoryV1(limit int64) error {
	files := []string{"memory.limit_in_bytes"}
	if g.accountsSwap() {
		// The limit of memory and swap together may never be the lower of the two.
		const withSwap = "memory.memsw.limit_in_bytes"
		if limit > g.number(withSwap) {
			files = []string{withSwap, files[0]}
		} else {
			files = append(files, withSwap)
		}
	}
	for _, file := range files {
		err := write(g.workFile(file), strconv.FormatInt(limit, 10))
		if errors.Is(err, syscall.EBUSY) {
			return memoryInUse(g.number("memory.usage_in_bytes"))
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
	// containerd/cgroups takes only numbers, so it cannot lift memory.high again.
	defer func() { err = errors.Join(err, write(g.workFile("memory.high"), "max")) }()
	if limit == g.number("memory.max") {
		return nil
	}
	if err := g.setV2(&cgroup2.Resources{Memory: &cgroup2.Memory{High: &limit}}); err != nil {
		return fmt.Errorf("try the memory limit: %w", err)
	}
	usage, err := g.Usage()
	if err != nil {
		return err
	}
	if usage.Memory.Bytes() > limit {
		return memoryInUse(usage.Memory.Bytes())
	}
	if err := g.setV2(&cgroup2.Resources{Memory: &cgroup2.Memory{Max: &limit}}); err != nil {
		return fmt.Errorf("set the memory limit: %w", err)
	}
	return nil
}

func memoryInUse(bytes int64) error {
	return fmt.Errorf("%w (%s)", ErrMemoryInUse, units.Bytes(bytes).Rounded())
}
