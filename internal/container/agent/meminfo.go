package agent

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The workloads' /proc/meminfo is a plain file, on which the agent holds a lease: see fcntl(2). The kernel has
// whoever opens it wait until the agent has written fresh figures and let go. So it costs nothing while unread.

// While the file is open elsewhere, the kernel grants no lease, and the agent rewrites it at growing intervals.
// The shortest also bounds the CPU time, outside the limits, that a workload can make the agent spend.
const (
	shortestMeminfoInterval = 10 * time.Millisecond
	longestMeminfoInterval  = 500 * time.Millisecond
)

// serveMeminfo keeps the file up to date for as long as the agent lives.
func (c *cgroups) serveMeminfo(file int) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGCHLD)
	leased := takeLease(file)
	if !leased {
		if err := c.writeMeminfo(file); err != nil {
			return err
		}
	}
	go func() {
		for interval := shortestMeminfoInterval; ; interval = min(2*interval, longestMeminfoInterval) {
			if leased {
				awaitReader(file, signals)
				interval = shortestMeminfoInterval
			}
			_ = c.writeMeminfo(file) // the last figures stay
			_, _ = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_UNLCK)
			time.Sleep(interval)
			leased = takeLease(file)
		}
	}()
	return nil
}

// takeLease asks to be told of a reader by SIGCHLD, the one signal that the agent does not ignore.
// The kernel forgets that choice whenever a lease ends.
func takeLease(file int) bool {
	_, err := unix.FcntlInt(uintptr(file), unix.F_SETSIG, int(syscall.SIGCHLD))
	if err == nil {
		_, err = unix.FcntlInt(uintptr(file), unix.F_SETLEASE, unix.F_WRLCK)
	}
	return err == nil
}

// awaitReader looks before it waits, since a reader that came as the lease was granted may have sent no signal.
func awaitReader(file int, signals <-chan os.Signal) {
	for {
		lease, _ := unix.FcntlInt(uintptr(file), unix.F_GETLEASE, 0)
		if lease != unix.F_WRLCK {
			return
		}
		<-signals
	}
}

// writeMeminfo writes lines of a fixed width, so that the file never changes its size under a reader.
func (c *cgroups) writeMeminfo(file int) error {
	c.mutex.Lock() // or the figures of an old limit could be written last
	defer c.mutex.Unlock()
	var text []byte
	for _, line := range c.meminfo() {
		text = fmt.Appendf(text, "%-15s%14d kB\n", line.name+":", line.bytes>>10)
	}
	if _, err := unix.Pwrite(file, text, 0); err != nil {
		return fmt.Errorf("write /proc/meminfo: %w", err)
	}
	return nil
}

type meminfoLine struct {
	name  string
	bytes int64
}

// meminfo puts the workloads' cgroup in the terms of /proc/meminfo. The mutex is held.
func (c *cgroups) meminfo() []meminfoLine {
	stats := string(read(c.memory, "memory.stat"))
	stat := func(v1, v2 string) int64 {
		if c.unified {
			return numberAfter(stats, v2)
		}
		return numberAfter(stats, "total_"+v1)
	}
	usage := "memory.usage_in_bytes"
	if c.unified {
		usage = "memory.current"
	}
	total := c.limits.Memory
	free := max(total-counter(c.memory, usage, ""), 0)
	activeAnon := stat("active_anon", "active_anon")
	inactiveAnon := stat("inactive_anon", "inactive_anon")
	activeFile := stat("active_file", "active_file")
	inactiveFile := stat("inactive_file", "inactive_file")
	reclaimable := numberAfter(stats, "slab_reclaimable")
	if !c.unified { // v1 has one figure for the kernel's memory, and the bulk of it is cached names and inodes
		reclaimable = counter(c.memory, "memory.kmem.usage_in_bytes", "")
	}
	unreclaimable := numberAfter(stats, "slab_unreclaimable")
	return []meminfoLine{
		{"MemTotal", total},
		{"MemFree", free},
		{"MemAvailable", min(free+activeFile+inactiveFile+reclaimable, total)},
		{"Buffers", 0},
		{"Cached", stat("cache", "file")},
		{"SwapCached", 0},
		{"Active", activeAnon + activeFile},
		{"Inactive", inactiveAnon + inactiveFile},
		{"Active(anon)", activeAnon},
		{"Inactive(anon)", inactiveAnon},
		{"Active(file)", activeFile},
		{"Inactive(file)", inactiveFile},
		{"Unevictable", stat("unevictable", "unevictable")},
		{"SwapTotal", 0},
		{"SwapFree", 0},
		{"Dirty", stat("dirty", "file_dirty")},
		{"Writeback", stat("writeback", "file_writeback")},
		{"AnonPages", stat("rss", "anon")},
		{"Mapped", stat("mapped_file", "file_mapped")},
		{"Shmem", stat("shmem", "shmem")},
		{"Slab", reclaimable + unreclaimable},
		{"SReclaimable", reclaimable},
		{"SUnreclaim", unreclaimable},
	}
}
