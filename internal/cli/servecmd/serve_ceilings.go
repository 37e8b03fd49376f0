package servecmd

import (
	"time"

	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/gateway"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"github.com/urfave/cli/v2"
)

const (
	cpuTimeCeilingFlag   = "max-function-cpu-time-ms"
	wallClockCeilingFlag = "max-function-wall-clock-ms"
	vfsCeilingFlag       = "max-function-vfs-bytes"
	egressCeilingFlag    = "max-function-egress-requests"
)

func ceilingFlags(group flagGroup) []cli.Flag {
	const whatever = ", whatever its manifest says; 0 is no ceiling"
	d := gateway.DefaultOptions().Ceilings
	return []cli.Flag{
		group.number(cpuTimeCeilingFlag, d.CPUTime.Milliseconds(), "give no request over `MS` of CPU time"+whatever),
		group.number(wallClockCeilingFlag, d.WallClock.Milliseconds(), "give no request over `MS` in all"+whatever),
		group.number(vfsCeilingFlag, d.VFSBytes, "give no isolate over `BYTES` of virtual files"+whatever),
		group.number(egressCeilingFlag, int64(d.OutboundCalls), "give no request over `N` outbound calls"+whatever),
	}
}

func readLimitCeilings(c *cli.Context, options *gateway.Options) error {
	n := numbers{c: c}
	// ceiling reads one. Its default gives way to a higher limit that the operator set, or to none.
	ceiling := func(name, limitFlag string, limit int64) int64 {
		value := int64(n.get(name, 0, 1<<40))
		if !c.IsSet(name) && c.IsSet(limitFlag) && (limit == 0 || limit > value) {
			return limit
		}
		return value
	}
	limits := options.Limits
	cpuTime := ceiling(cpuTimeCeilingFlag, flagset.CPUTime, limits.CPUTime.Milliseconds())
	wallClock := ceiling(wallClockCeilingFlag, flagset.WallClock, limits.WallClock.Milliseconds())
	calls := ceiling(egressCeilingFlag, "egress-max-requests-per-execution", int64(options.MaxOutboundCalls))
	// A quota of 0 allows no bytes, so it must not pass for "no limit".
	vfsBytes := ceiling(vfsCeilingFlag, flagset.VFSTotal, max(limits.VFSTotalBytes, 1))
	options.Ceilings = deploy.Ceilings{
		CPUTime:       time.Duration(cpuTime) * time.Millisecond,
		WallClock:     time.Duration(wallClock) * time.Millisecond,
		VFSBytes:      vfsBytes,
		OutboundCalls: int(calls),
	}
	return n.err
}

func readCgroupCeilings(c *cli.Context, options *gateway.Options) (err error) {
	options.Pool.WorkerMemory, err = units.Parse(c.String("max-function-memory"))
	if err != nil {
		return exit.Usagef("--max-function-memory: %w", err)
	}
	least := units.MiB(64)
	if options.Pool.WorkerMemory.Bytes() < least.Bytes() {
		return exit.Usagef("--max-function-memory must be at least %s, for the worker's own use", least)
	}
	options.Pool.WorkerCPUs = c.Float64("max-function-cpus")
	if !(options.Pool.WorkerCPUs > 0) { // written so that NaN fails too
		return exit.Usagef("--max-function-cpus must be more than 0")
	}
	return nil
}
