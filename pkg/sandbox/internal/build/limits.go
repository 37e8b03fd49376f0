package build

import (
	"errors"
	"math"
	"os"
	"runtime"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func cgroupLimits(want records.Settings) cgroup.Limits {
	return cgroup.Limits{Memory: units.Bytes(want.MemoryBytes), CPUs: want.CPUs, Pids: want.Pids}
}

func shownLimits(want records.Settings) agentproto.Limits {
	limits := agentproto.Limits{Memory: want.MemoryBytes, Pids: int64(want.Pids)}
	limits.CPUQuota, limits.CPUPeriod = cgroupLimits(want).CPUTime()
	return limits
}

// ThreadsVariable tells nproc and OpenMP how many CPUs there are. They would otherwise count the
// cores that a command may run on, and narrowing those would crowd busy sandboxes onto the same ones.
func ThreadsVariable(want records.Settings) string {
	cpus := min(int(math.Ceil(want.CPUs)), runtime.NumCPU())
	return "OMP_NUM_THREADS=" + strconv.Itoa(cpus)
}

// WholePages rounds a size up, as the kernel does.
func WholePages(size units.Size) units.Size {
	page := int64(os.Getpagesize())
	return units.Bytes((size.Bytes() + page - 1) / page * page)
}

var errNoCgroup = errors.New("the file that names its cgroup is lost")

// LimitsLostError means that a running sandbox failed the check of its limits. Only a new build will do.
type LimitsLostError struct{ cause error }

func (l LimitsLostError) Error() string { return "its limit check failed (" + l.cause.Error() + ")" }
func (l LimitsLostError) Unwrap() error { return errkind.ErrNotRunning }

// verifyLimits reads the recorded limits back from the kernel.
func (b *Build) verifyLimits() error {
	group := b.Resources().Cgroup
	if len(group.Dirs) == 0 {
		return LimitsLostError{errNoCgroup}
	}
	if b.hasPendingUpdate() {
		return LimitsLostError{errors.New("an interrupted update could be neither finished nor undone")}
	}
	if err := group.Verify(cgroupLimits(b.Record.Settings)); err != nil {
		return LimitsLostError{err}
	}
	return nil
}
