package gateway

import (
	"encoding/json"
	"strings"
	"testing"
)

func hideConsole(o *Options) { o.ShowConsole = false }

func TestAThrownErrorGoesToTheLogAndNotToTheClient(t *testing.T) {
	r := newRig(t, hideConsole)
	r.serve("f", paths(`
		throws() { throw new Error("hunter2") },
		async rejects() { throw "hunter2" },
		encodes: () => ({ toJSON() { throw new Error("hunter2") } }),
		long() { throw new Error("hunter2" + "€".repeat(1e6)) },
		tidies(_, ctx) { ctx.waitUntil(sleep(20).then(() => (state.tidied = true))); throw new Error("hunter2") }`))
	for _, path := range []string{"throws", "rejects", "encodes", "long", "tidies"} {
		got := r.get("/f/"+path).has(500).header("Content-Type", "application/json")
		var body map[string]string
		must(t, json.Unmarshal([]byte(got.body), &body))
		id := got.Header.Get(correlationHeader)
		if len(body) != 2 || body["error"] != "internal_error" ||
			strings.ReplaceAll(body["request_id"], "-", "") != id {
			t.Fatalf("%s: the client of request %s got %.200s", path, id, got.body)
		}
		r.awaitLog(`"function":"f"`, id, body["request_id"], "hunter2")
	}
	r.awaitLog("hunter2", "f.ts:")
	r.awaitBody("/f/state", "tidied")
}

func TestADeployThatCannotWorkGets400(t *testing.T) {
	r := newRig(t)
	good, idle := pack(t, says("ok")), pack(t, "export const nothing = 1")
	for bundle, cause := range map[string]string{
		"not a bundle": "invalid bundle", good[:len(good)/2]: "byte", idle: "no handler registered",
		pack(t, "throw new Error('at load')"): "at load",
	} {
		r.api("POST", "/functions", bundle, nameHeader, "f").has(400, cause)
		r.api("PUT", "/functions/f", bundle).has(400, cause)
	}
	r.api("GET", "/functions", "").is(200, "[]")

	routed := func(routes string) string {
		return packFolder(t, "manifest.json", manifestWith("f", `"routes":[`+routes+`]`),
			"index.ts", "export {}", "api.ts", says("api"), "public/index.html", "page")
	}
	const toMain = `{"kind":"function","path":"/","entrypoint":"./index.ts"}`
	const toAPI = `{"kind":"function","path":"/api","entrypoint":"./api.ts"}`
	r.api("PUT", "/functions/f", routed(toMain+","+toAPI)).has(400, "no handler registered in index.ts")
	// No request reaches the main module of these, so it needs no handler.
	r.api("PUT", "/functions/f", routed(`{"kind":"asset","path":"/*","assetDir":"./public"}`)).has(200)
	r.get("/f/").is(200, "page")
	r.api("PUT", "/functions/f", routed(toAPI)).has(200)
	r.get("/f/api").is(200, "api")
}
