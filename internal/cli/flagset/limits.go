package flagset

import (
	"cmp"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

// The names of the flags of Limits.
const (
	Heap      = "max-heap-mib"
	CPUTime   = "cpu-time-limit-ms"
	WallClock = "wall-clock-timeout-ms"
	VFSTotal  = "vfs-total-quota-bytes"
	VFSFile   = "vfs-max-file-bytes"
)

// Limits are the limits on JavaScript.
func Limits() []cli.Flag {
	flag := func(name, variable string, value int64, usage string) cli.Flag {
		return &cli.Int64Flag{
			Name:     name,
			EnvVars:  []string{"EDGE_RUNTIME_" + variable},
			Value:    value,
			Base:     10,
			Usage:    usage,
			Category: "JavaScript limits:",
		}
	}
	defaults := jsproto.DefaultLimits()
	return []cli.Flag{
		flag(Heap, "MAX_HEAP_MIB", int64(defaults.HeapMiB),
			"allow each isolate `N` MiB of heap, and as much again in ArrayBuffers; 0 leaves it to the sandbox"),
		flag(CPUTime, "CPU_TIME_LIMIT_MS", defaults.CPUTime.Milliseconds(),
			"allow each run or request `N` ms of CPU time; 0 means no limit"),
		flag(WallClock, "WALL_CLOCK_TIMEOUT_MS", defaults.WallClock.Milliseconds(),
			"allow each run or request `N` ms in all; 0 means no limit"),
		flag(VFSTotal, "VFS_TOTAL_QUOTA_BYTES", defaults.VFSTotalBytes, "allow `N` bytes in the virtual file system"),
		flag(VFSFile, "VFS_MAX_FILE_BYTES", defaults.VFSFileBytes, "allow `N` bytes in one virtual file"),
	}
}

// ReadLimits reads the flags of Limits.
func ReadLimits(c *cli.Context) (jsproto.Limits, error) {
	const most = 1 << 40 // keeps every conversion below from overflowing
	for _, name := range []string{Heap, CPUTime, WallClock, VFSTotal, VFSFile} {
		value := c.Int64(name)
		if value < 0 || value > most {
			const problem = "--%s, or its variable, is %d; use a number from 0 to %d"
			return jsproto.Limits{}, exit.Usagef(problem, name, value, most)
		}
	}
	limits := jsproto.Limits{
		HeapMiB:       int(c.Int64(Heap)),
		CPUTime:       time.Duration(c.Int64(CPUTime)) * time.Millisecond,
		WallClock:     time.Duration(c.Int64(WallClock)) * time.Millisecond,
		VFSTotalBytes: c.Int64(VFSTotal),
		VFSFileBytes:  c.Int64(VFSFile),
	}
	if err := limits.Check(); err != nil {
		return limits, exit.Usagef("%v", err)
	}
	return limits, nil
}

// ReadScriptLimits reads Limits and Egress.
func ReadScriptLimits(c *cli.Context) (script sandbox.Script, err error) {
	limits, err := ReadLimits(c)
	if err != nil {
		return script, err
	}
	network, err := ReadEgress(c)
	if err != nil {
		return script, err
	}
	return sandbox.Script{
		Heap:                  units.MiB(limits.HeapMiB),
		NoHeapLimit:           limits.HeapMiB == 0,
		CPUTime:               cmp.Or(limits.CPUTime, sandbox.NoLimit),
		Timeout:               cmp.Or(limits.WallClock, sandbox.NoLimit),
		VFSTotal:              new(units.Bytes(limits.VFSTotalBytes)),
		VFSFile:               new(units.Bytes(limits.VFSFileBytes)),
		AllowPrivateNet:       network.AllowPrivate,
		DisableSSRFProtection: network.DisableProtection,
	}, nil
}
