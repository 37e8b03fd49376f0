package gateway

import (
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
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
func (g *Gateway) limitsFor(m *manifest.Manifest, log *functionLog) (limits jsproto.Limits, calls int) {
	var asked manifest.Resources
	if m != nil {
		asked = m.Resources
	}
	ceilings := g.options.Ceilings
	limits, calls = m.Limits(g.options.Limits), g.options.MaxOutboundCalls
	if asked.EgressMaxRequestsPerExecution != nil {
		calls = int(*asked.EgressMaxRequestsPerExecution)
	}
	warn := func(resource, flag string) {
		log.Warn("the manifest asks for more than the ceiling, which holds instead", "resource", resource, "flag", flag)
	}
	if lowerLimit(&limits.CPUTime, ceilings.CPUTime) && asked.CPUTimeMs != nil {
		warn("cpuTimeMs", "--max-function-cpu-time-ms")
	}
	if lowerLimit(&limits.WallClock, ceilings.WallClock) && asked.WallClockTimeoutMs != nil {
		warn("wallClockTimeoutMs", "--max-function-wall-clock-ms")
	}
	if lowerLimit(&calls, ceilings.OutboundCalls) && asked.EgressMaxRequestsPerExecution != nil {
		warn("egressMaxRequestsPerExecution", "--max-function-egress-requests")
	}
	if lowerQuota(&limits.VFSTotalBytes, ceilings.VFSBytes) && asked.VFSTotalQuotaBytes != nil {
		warn("vfsTotalQuotaBytes", "--max-function-vfs-bytes")
	}
	if lowerQuota(&limits.VFSFileBytes, ceilings.VFSBytes) && asked.VFSMaxFileBytes != nil {
		warn("vfsMaxFileBytes", "--max-function-vfs-bytes")
	}
	return limits, calls
}

// lowerLimit brings a limit, of which 0 is none, down to a ceiling. It reports whether it had to.
func lowerLimit[T ~int | ~int64](limit *T, ceiling T) bool {
	over := ceiling > 0 && (*limit == 0 || *limit > ceiling)
	if over {
		*limit = ceiling
	}
	return over
}

// lowerQuota is lowerLimit for a quota, of which 0 allows nothing.
func lowerQuota(quota *int64, ceiling int64) bool {
	return *quota > 0 && lowerLimit(quota, ceiling)
}
