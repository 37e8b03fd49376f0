package gateway

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
)

const showsEnv = `export default { fetch: (_, env) => Object.entries(env).sort().join(" ") }`

func TestADeletedFunctionsGrantsEndWithIt(t *testing.T) {
	dir, bundle := t.TempDir(), pack(t, showsEnv)
	grant := func(o *Options) {
		o.Dir = dir
		o.Grants = []deploy.Grant{
			{Name: "REGION", Value: "eu"}, {Function: "shop", Name: "REGION", Value: "own"},
			{Function: "shop", Name: "TOKEN", Value: "t"}, {Function: "local", Name: "TOKEN", Value: "l"},
		}
	}
	const all, common = "REGION,own TOKEN,t", "REGION,eu"
	r := newRig(t, grant)
	r.serve("local", showsEnv)
	for range 2 { // a new version is still the same function
		r.api("PUT", "/functions/shop", bundle).has(200)
		r.get("/shop").is(200, all)
	}
	for _, name := range []string{"shop", "local"} {
		r.api("DELETE", "/functions/"+name, "").has(200)
		r.api("PUT", "/functions/"+name, bundle).has(200)
		r.get("/"+name).is(200, common)
	}
	r.stop()

	// A restart with the same flags is no new decision, but a PATH beside them is.
	r = newRig(t, grant)
	r.get("/shop").is(200, common)
	r.serve("local", showsEnv)
	r.get("/local").is(200, "REGION,eu TOKEN,l")

	revoked := filepath.Join(dir, "revoked", "shop")
	if t.Failed() {
		return
	}
	r.awaitLog("withheld", "TOKEN", revoked)
	must(t, os.Remove(revoked))
	r.api("POST", "/functions/shop/reload", "").has(200)
	r.get("/shop").is(200, all)
}
