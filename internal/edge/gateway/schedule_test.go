package gateway

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

// newYear is a time that no test runs at, so only Fire brings the lines below.
var newYear = time.Date(2100, time.January, 1, 3, 30, 0, 0, time.FixedZone("east", 3600))

const yearly = `"crons":["30 2 1 1 *","31 2 1 1 *"]`

func TestACronLineFiresOnceAmongGatewaysThatShareAStore(t *testing.T) {
	eachSharedStore(t, func(t *testing.T, shared func(*Options)) {
		const code = `export default { scheduled(controller, env, ctx) {
			const later = new Promise((r) => setTimeout(r, 10));
			ctx.waitUntil(later.then(() => console.log("ran", controller.cron, controller.scheduledTime, env.KEY))) } }`
		a := newRig(t, shared)
		a.api("PUT", "/functions/job", packFolder(t, "manifest.json", manifestWith("job", yearly), "index.ts", code)).
			has(200)
		a.api("PATCH", "/functions/job/secrets", `{"KEY":"k"}`).has(200)
		b := newRig(t, shared)
		for _, minute := range []time.Time{newYear.Add(-time.Minute), newYear, newYear} {
			var firing sync.WaitGroup
			for _, r := range []*rig{a, b} {
				firing.Go(func() { r.scheduler().Fire(t.Context(), minute) })
			}
			firing.Wait()
		}
		logs := func() string { return a.logText() + b.logText() }
		ran := fmt.Sprintf("ran 30 2 1 1 * %d k", newYear.UnixMilli())
		eventually(t, "the run's log", func() bool { return strings.Contains(logs(), ran) })
		if runs := strings.Count(logs(), `"msg":"scheduled run"`); runs != 1 {
			t.Errorf("it ran %d times", runs)
		}
		a.get("/job").has(503, "no handler")
	})
}

func TestEachFormOfScheduledHandlerRunsUnderARequestsLimits(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Limits.CPUTime = 200 * time.Millisecond })
	for name, code := range map[string]string{
		"listener": `addEventListener("scheduled", (event) => console.log(event.type, event.cron))`,
		"class":    `export default class { scheduled({ cron }) { console.log("method", cron) } }`,
		"throws":   `export default { async scheduled() { throw new Error("no luck") } }`,
		"loops":    `export default { scheduled() { for (;;); } }`,
		"lacks":    says("only requests"),
	} {
		bundle := packFolder(t, "manifest.json", manifestWith(name, yearly), "index.ts", code)
		r.api("PUT", "/functions/"+name, bundle).has(200)
	}
	r.awaitLog(`"function":"lacks"`, "the manifest has crons")
	r.scheduler().Fire(t.Context(), newYear)
	r.awaitLog("scheduled 30 2 1 1 *")
	r.awaitLog("method 30 2 1 1 *")
	r.awaitLog("the scheduled run of '30 2 1 1 *'", "no luck")
	r.awaitLog(`"function":"loops"`, `"limit":"cpu-limit"`)
	r.api("GET", "/functions/lacks", "").has(200, `"total_errors":1`)
}
