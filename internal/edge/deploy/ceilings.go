package deploy

import (
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// Ceilings bound each function's limits, whatever its manifest asks for. Zero turns each off.
type Ceilings struct {
	CPUTime, WallClock time.Duration
	VFSBytes           int64
	OutboundCalls      int
}

// limitsFor returns a function's limits, and that of a request's outbound calls:
// the manifest's, else the operator's, and never more than the ceilings.
func (reg *Registry) limitsFor(m *manifest.Manifest, log *telemetry.Log) (limits jsproto.Limits, calls int) {
	var asked manifest.Resources
	if m != nil {
		asked = m.Resources
	}
	ceilings := reg.options.Ceilings
	limits = m.Limits(reg.options.Limits)
	calls = reg.options.MaxOutboundCalls
	if asked.EgressMaxRequestsPerExecution != nil {
		calls = int(*asked.EgressMaxRequestsPerExecution)
	}
	// A limit that the manifest did not ask for is lowered in silence.
	warn := func(asked *int64, resource, flag string) {
		if asked != nil {
			const message = "the manifest asks for more than the ceiling, which holds instead"
			log.Warn(message, "resource", resource, "flag", flag)
		}
	}
	if exceeds(limits.CPUTime, ceilings.CPUTime) {
		limits.CPUTime = ceilings.CPUTime
		warn(asked.CPUTimeMs, "cpuTimeMs", "--max-function-cpu-time-ms")
	}
	if exceeds(limits.WallClock, ceilings.WallClock) {
		limits.WallClock = ceilings.WallClock
		warn(asked.WallClockTimeoutMs, "wallClockTimeoutMs", "--max-function-wall-clock-ms")
	}
	if exceeds(calls, ceilings.OutboundCalls) {
		calls = ceilings.OutboundCalls
		warn(asked.EgressMaxRequestsPerExecution, "egressMaxRequestsPerExecution", "--max-function-egress-requests")
	}
	if quotaExceeds(limits.VFSTotalBytes, ceilings.VFSBytes) {
		limits.VFSTotalBytes = ceilings.VFSBytes
		warn(asked.VFSTotalQuotaBytes, "vfsTotalQuotaBytes", "--max-function-vfs-bytes")
	}
	if quotaExceeds(limits.VFSFileBytes, ceilings.VFSBytes) {
		limits.VFSFileBytes = ceilings.VFSBytes
		warn(asked.VFSMaxFileBytes, "vfsMaxFileBytes", "--max-function-vfs-bytes")
	}
	return limits, calls
}

// exceeds says whether a limit, of which 0 is none, is above a ceiling.
func exceeds[T ~int | ~int64](limit, ceiling T) bool {
	return ceiling > 0 && (limit == 0 || limit > ceiling)
}

// quotaExceeds is exceeds for a quota, of which 0 allows nothing.
func quotaExceeds(quota, ceiling int64) bool { return quota > 0 && exceeds(quota, ceiling) }
