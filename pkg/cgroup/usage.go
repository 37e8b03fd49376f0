package cgroup

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// Usage is the kernel's count for Work.
type Usage struct {
	Memory           units.Size // less the page cache that the kernel would drop first
	CPUTime          time.Duration
	Periods          int64 // of 100 ms, in which a process ran
	ThrottledPeriods int64
	Throttled        time.Duration
	Pids             int64
}

// Usage reads the counters.
func (g Group) Usage() (Usage, error) {
	var errs []error
	get := func(file, key string) int64 {
		value, err := g.counter(file, key)
		errs = append(errs, err)
		return value
	}
	usage := Usage{Periods: get("cpu.stat", "nr_periods"), ThrottledPeriods: get("cpu.stat", "nr_throttled"), Pids: get("pids.current", "")}
	if g.IsUnified() {
		usage.Memory = units.Bytes(max(0, get("memory.current", "")-get("memory.stat", "inactive_file")))
		usage.CPUTime = time.Duration(get("cpu.stat", "usage_usec")) * time.Microsecond
		usage.Throttled = time.Duration(get("cpu.stat", "throttled_usec")) * time.Microsecond
	} else {
		usage.Memory = units.Bytes(max(0, get("memory.usage_in_bytes", "")-get("memory.stat", "total_inactive_file")))
		usage.CPUTime = time.Duration(get("cpuacct.usage", ""))
		usage.Throttled = time.Duration(get("cpu.stat", "throttled_time"))
	}
	return usage, errors.Join(errs...)
}

// counter reads the number after key in a file of Work, or its only one for an empty key.
func (g Group) counter(file, key string) (int64, error) {
	content, err := g.read(file)
	if err != nil {
		return 0, err
	}
	if key == "" {
		return strconv.ParseInt(content, 10, 64)
	}
	for line := range strings.SplitSeq(content, "\n") {
		if value, ok := strings.CutPrefix(line, key+" "); ok {
			return strconv.ParseInt(value, 10, 64)
		}
	}
	return 0, fmt.Errorf("%s has no %s", g.workFile(file), key)
}
