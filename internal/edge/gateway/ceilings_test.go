package gateway

import (
	"fmt"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
)

func TestByDefaultNoManifestLiftsALimitPastItsCeiling(t *testing.T) {
	r := newRig(t)
	bundle := pack(t, says("ok"))
	for asked, want := range map[int64]string{
		0:       "5m0s 15m0s 0 0",
		1 << 40: "5m0s 15m0s 268435456 268435456",
		70000:   "1m10s 1m10s 70000 70000",
	} {
		resources := fmt.Sprintf(`"resources":{"cpuTimeMs":%d,"wallClockTimeoutMs":%[1]d,"vfsTotalQuotaBytes":%[1]d,
			"vfsMaxFileBytes":%[1]d,"egressMaxRequestsPerExecution":%[1]d}`, asked)
		r.api("PUT", "/functions/f", bundle, manifestHeader, b64(manifestWith("f", resources))).has(200)
		v := r.Functions.Version("f")
		l := v.Limits
		if got := fmt.Sprint(l.CPUTime, l.WallClock, l.VFSTotalBytes, l.VFSFileBytes); got != want {
			t.Errorf("asked for %d, it got %s; want %s", asked, got, want)
		}
		if v.Guard.CheckCalls(10000, "", "", "") != nil || v.Guard.CheckCalls(10001, "", "", "") == nil {
			t.Errorf("asked for %d, it may not make exactly 10000 calls", asked)
		}
	}
	r.awaitLog("ceiling", "cpuTimeMs", "--max-function-cpu-time-ms")
}

func TestACeilingStopsARequestWhoseManifestHasNoLimit(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Ceilings.CPUTime = 300 * time.Millisecond })
	manifest := manifestWith("f", `"resources":{"cpuTimeMs":0}`)
	spins := `export default () => { for (const end = Date.now() + 20000; Date.now() < end; ); }`
	must(t, r.Functions.Add(deploy.Source{Path: writeFiles(t, "manifest.json", manifest, "index.ts", spins)}))
	r.get("/f").is(504, `{"error":"CPU time limit exceeded"}`)
}
