package gateway

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func (r *rig) deploy(name, code string) {
	r.t.Helper()
	r.api("PUT", "/functions/"+name, pack(r.t, code)).has(200)
}

// restart stops the gateway, and starts another in its folder.
func (r *rig) restart(adjust ...func(*Options)) *rig {
	r.stop()
	return newRig(r.t, append(adjust, func(o *Options) { o.Dir = r.options.Dir })...)
}

func TestRollbackWalksBackThroughTheLastTenVersions(t *testing.T) {
	r := newRig(t)
	r.deploy("f", says("v1"))
	r.api("POST", "/functions/f/rollback", "").has(400, "no earlier version", "only once")
	for n := 2; n <= 12; n++ {
		r.deploy("f", says(fmt.Sprint("v", n)))
	}
	r.api("PUT", "/functions/f", pack(t, "throw 1")).has(400)
	listed := r.api("GET", "/functions/f/versions", "").has(200, `[{"version":12,"serving":true`, `"version":3,`)
	if count := strings.Count(listed.body, `"version"`); count != 10 {
		t.Errorf("%d versions are listed", count)
	}
	for n := 11; n >= 3; n-- {
		r.api("POST", "/functions/f/rollback", "").has(200, fmt.Sprintf(`"version":%d`, n))
		r.get("/f").is(200, fmt.Sprint("v", n))
	}
	r.api("POST", "/functions/f/rollback", "").has(400, "version 3 is serving, and 3 to 12 are kept")
	r.api("POST", "/functions/f/rollback?version=2", "").has(400, "no such version")
	r.api("POST", "/functions/f/rollback?version=x", "").has(400, "invalid version")
	r.api("POST", "/functions/none/rollback", "").has(404)

	r = r.restart()
	r.get("/f").is(200, "v3")
	r.api("POST", "/functions/f/rollback?version=7", "").has(200)
	// The versions that were rolled back are passed over.
	r.deploy("f", says("v13"))
	r.api("POST", "/functions/f/rollback", "").has(200)
	r.get("/f").is(200, "v7")
}

func TestARollbackBringsBackTheManifestAndKeepsThePool(t *testing.T) {
	r := newRig(t)
	for _, ms := range []int{100, 200} {
		manifest := manifestWith("f", fmt.Sprintf(`"resources":{"cpuTimeMs":%d}`, ms))
		r.api("PUT", "/functions/f", pack(t, says("same")), manifestHeader, b64(manifest)).has(200)
	}
	r.api("PUT", "/functions/f/pool", `{"min":0,"max":2}`).has(200, `"version":2`)
	r.api("POST", "/functions/f/rollback", "").has(200, `"version":1`, `"max":2`)
	r.restart().api("GET", "/functions/f/manifest", "").has(200, `"cpuTimeMs":100`)
}

func TestABundleIsReadWhenItIsNeededAndLetGoWhenItIsNot(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"used", "lost", "warm"} {
		r.deploy(name, says(name))
	}
	r.api("PUT", "/functions/warm/pool", `{"min":1,"max":1}`).has(200)
	must(t, os.RemoveAll(filepath.Join(r.options.Dir, "bundles", "lost")))

	r = r.restart(func(o *Options) { o.Pool.IdleTimeout = 100 * time.Millisecond })
	isAsleep := func() bool { return r.Functions.Version("used").Function == nil }
	r.api("GET", "/functions/lost", "").has(200, `"status":"running"`, `"pool":{"min":0,"max":10,"current":0}`)
	if !isAsleep() {
		t.Error("a bundle was read at the start")
	}
	for range 2 {
		for _, reply := range r.getAll("/used", "/used", "/used") {
			reply.is(200, "used")
		}
		eventually(t, "the idle function to let go of its bundle", isAsleep)
	}
	r.api("GET", "/functions/used", "").has(200, `"total_requests":6`)
	eventually(t, "the minimum to start unasked", func() bool { return r.info("warm").Pool.Current == 1 })

	r.get("/lost").has(404)
	r.api("GET", "/functions/lost", "").has(200, `"status":"error"`, "is missing")
	r.deploy("lost", says("lost"))
	r.get("/lost").is(200, "lost")
}
