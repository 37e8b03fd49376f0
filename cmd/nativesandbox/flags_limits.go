package main

import (
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/urfave/cli/v2"
)

const (
	heapFlag      = "max-heap-mib"
	cpuTimeFlag   = "cpu-time-limit-ms"
	wallClockFlag = "wall-clock-timeout-ms"
	vfsTotalFlag  = "vfs-total-quota-bytes"
	vfsFileFlag   = "vfs-max-file-bytes"
)

// limitFlags are the limits on JavaScript.
func limitFlags() []cli.Flag {
	flag := func(name, variable string, value int64, usage string) cli.Flag {
		return &cli.Int64Flag{Name: name, EnvVars: []string{"EDGE_RUNTIME_" + variable}, Value: value, Base: 10, Usage: usage, Category: "JavaScript limits:"}
	}
	defaults := jsproto.DefaultLimits()
	return []cli.Flag{
		flag(heapFlag, "MAX_HEAP_MIB", int64(defaults.HeapMiB), "allow each isolate `N` MiB of heap, and as much again in ArrayBuffers; 0 leaves it to the sandbox"),
		flag(cpuTimeFlag, "CPU_TIME_LIMIT_MS", defaults.CPUTime.Milliseconds(), "allow each run or request `N` ms of CPU time; 0 means no limit"),
		flag(wallClockFlag, "WALL_CLOCK_TIMEOUT_MS", defaults.WallClock.Milliseconds(), "allow each run or request `N` ms in all; 0 means no limit"),
		flag(vfsTotalFlag, "VFS_TOTAL_QUOTA_BYTES", defaults.VFSTotalBytes, "allow `N` bytes in the virtual file system"),
		flag(vfsFileFlag, "VFS_MAX_FILE_BYTES", defaults.VFSFileBytes, "allow `N` bytes in one virtual file"),
	}
}

func limitsFrom(c *cli.Context) (jsproto.Limits, error) {
	const most = 1 << 40 // keeps every conversion below from overflowing
	for _, name := range []string{heapFlag, cpuTimeFlag, wallClockFlag, vfsTotalFlag, vfsFileFlag} {
		if value := c.Int64(name); value < 0 || value > most {
			return jsproto.Limits{}, usageErrorf("--%s, or its variable, is %d; use a number from 0 to %d", name, value, most)
		}
	}
	limits := jsproto.Limits{
		HeapMiB:       int(c.Int64(heapFlag)),
		CPUTime:       time.Duration(c.Int64(cpuTimeFlag)) * time.Millisecond,
		WallClock:     time.Duration(c.Int64(wallClockFlag)) * time.Millisecond,
		VFSTotalBytes: c.Int64(vfsTotalFlag),
		VFSFileBytes:  c.Int64(vfsFileFlag),
	}
	if err := limits.Check(); err != nil {
		return limits, usageErrorf("%v", err)
	}
	return limits, nil
}
