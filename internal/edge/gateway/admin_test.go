package gateway

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/function"
	"github.com/nativesandbox/nativesandbox/internal/egress"
)

const (
	nameHeader      = "x-function-name"
	manifestHeader  = "x-function-manifest-b64"
	signatureHeader = "x-bundle-signature-ed25519"
)

func pack(t *testing.T, code string) string {
	t.Helper()
	return packPath(t, filepath.Join(writeFiles(t, "index.ts", code), "index.ts"))
}

// packFolder packs pairs of names and contents, one of which is a manifest.
func packFolder(t *testing.T, pairs ...string) string {
	t.Helper()
	return packPath(t, writeFiles(t, pairs...))
}

func packPath(t *testing.T, path string) string {
	t.Helper()
	loaded, err := function.Load(path, function.Options{})
	must(t, err)
	data, err := loaded.Pack()
	must(t, err)
	return string(data)
}

func says(text string) string { return fmt.Sprintf("export default () => %q", text) }

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestAdminNeedsItsKeyAndRefusesWebPages(t *testing.T) {
	r := newRig(t)
	health := r.admin.URL + "/_internal/health"
	r.send("GET", health, nil).is(401, `{"error":"missing X-API-Key header"}`)
	r.send("GET", r.admin.URL+"/metrics", nil).has(401)
	r.send("GET", health, nil, "X-API-Key", "test-ke").is(401, `{"error":"invalid API key"}`)
	r.send("GET", health, nil, "Authorization", "Bearer "+testKey).is(200, `{"status":"ok"}`)
	r.api("GET", "/health", "", "Origin", "null").has(403)
	r.api("GET", "/health", "", "Sec-Fetch-Site", "same-origin").has(403)
	r.api("GET", "/health", "", "Sec-Fetch-Mode", "cors").has(200) // as Node's fetch sends
	r.api("GET", "/nothing", "").is(404, `{"error":"not found"}`)
	r.api("PATCH", "/functions", "").is(405, `{"error":"method not allowed"}`).header("Allow", "GET, POST")
}

func TestAFunctionsLifeThroughTheAdminAPI(t *testing.T) {
	r := newRig(t)
	r.api("GET", "/functions", "").is(200, "[]")
	counter := pack(t, paths(`count: () => ++state.count, fails() { throw 1 }`))
	r.api("POST", "/functions", counter, nameHeader, "My Shop").
		has(201, `"name":"my-shop","status":"running"`, `"last_error":null`)
	r.api("POST", "/functions", counter, nameHeader, "my-shop").has(500, "internal_error", "PUT")
	r.get("/my-shop/count").is(200, "1")
	r.get("/my-shop/fails").has(500)
	r.api("GET", "/functions/my-shop", "").
		has(200, `"total_requests":2,"active_requests":0,"total_errors":1`, `"cold_starts":1`)
	r.api("GET", "/metrics?fresh=1", "").
		has(200, `"function_count":1,"total_requests":2,"total_errors":1,"total_cold_starts":1`)
	r.send("GET", r.admin.URL+"/metrics", nil, "X-API-Key", testKey).
		has(200, "# TYPE nativesandbox_requests_total counter\n",
			`nativesandbox_requests_total{function="my-shop",status="5xx"} 1`,
			`nativesandbox_request_duration_seconds_bucket{function="my-shop",le="+Inf"} 2`)
	r.api("POST", "/functions/my-shop/reload", "").has(200)
	r.get("/my-shop/count").is(200, "1")

	r.api("GET", "/functions/my-shop/manifest", "").is(404, `{"error":"manifest not configured for function"}`)
	manifest := manifestWith(
		"my-shop",
		`"resources":{"cpuTimeMs":200},"profiles":{"batch":{"resources":{"cpuTimeMs":5000}}}`,
	)
	r.api("PUT", "/functions/my-shop", counter, manifestHeader, b64(manifest), "x-function-manifest-profile", "batch").
		has(200)
	r.api("PUT", "/functions/my-shop", pack(t, says("second"))).has(200)
	r.get("/my-shop").is(200, "second")
	r.api("GET", "/functions/my-shop/manifest", "").
		has(200, `"selectedProfile":"batch"`, `"cpuTimeMs":5000`, `"networkAllow":["api.example.com:443"]`)

	r.api("PUT", "/functions/my-shop/pool", `{"min":0,"max":2,"context_max":8}`).has(200)
	r.api("GET", "/functions/my-shop/pool", "").is(200, `{"min":0,"max":2,"context_min":1,"context_max":8}`)
	for _, bad := range []string{`{`, `{}`, `{"min":3,"max":2}`, `{"min":0,"max":100000}`} {
		r.api("PUT", "/functions/my-shop/pool", bad).has(400, "invalid json body")
	}
	r.api("DELETE", "/functions/my-shop", "").is(200, `{"status":"deleted"}`)
	r.api("DELETE", "/functions/my-shop", "").has(404)
	r.get("/my-shop").has(404)
	eventually(t, "no worker", func() bool { return len(r.liveWorkers()) == 0 })
}

func TestABrokenDeployLeavesTheOldVersionServing(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxBundleBytes, o.Limits.CPUTime = 1<<20, 300*time.Millisecond })
	good := pack(t, says("old"))
	r.api("PUT", "/functions/f", good).has(200)
	put := func(bundle string, headers ...string) reply { return r.api("PUT", "/functions/f", bundle, headers...) }
	put("").is(400, `{"error":"empty eszip bundle"}`)
	put(good[:len(good)/2]).has(400, "invalid bundle", "byte")
	put(strings.Repeat("x", 1<<20+1)).has(413, `"max_size_bytes":1048576`)
	put(pack(t, "\n\nthrow new Error('at load')")).has(400, "at load", "index.ts:3")
	put(pack(t, "for (;;);")).has(400, "CPU time limit")
	put(pack(t, "export const nothing = 1")).has(400, "no handler registered")
	put(good, manifestHeader, "!").is(400, `{"error":"invalid x-function-manifest-b64: expected base64"}`)
	put(good, manifestHeader, b64(manifestWith("f", `"colour":1`))).has(400, "invalid function manifest", "colour")
	put(
		good,
		manifestHeader,
		b64(manifestWith("other", "")),
	).is(400, `{"error":"manifest name must match function route name"}`)
	put(
		good,
		manifestHeader,
		b64(manifestWith("f", "")),
		"x-function-manifest-profile",
		"x",
	).has(400, "manifest profile 'x' was not found")
	r.api("POST", "/functions", good).is(400, `{"error":"missing x-function-name header"}`)
	r.api("POST", "/functions", good, nameHeader, "!!").
		is(400, `{"error":"invalid x-function-name; expected URL-safe slug"}`)
	r.api("PUT", "/functions/..%2Fx", good).has(400)
	r.get("/f").is(200, "old")
	r.api("GET", "/functions/f", "").has(200, `"status":"running"`, "no handler registered")
	eventually(t, "one worker", func() bool { return len(r.liveWorkers()) == 1 })

	r.stop()
	newRig(t, func(o *Options) { o.Dir = r.options.Dir }).get("/f").is(200, "old")
}

func TestADeployDropsNoRequest(t *testing.T) {
	r := newRig(t)
	version := func(n int) string {
		return pack(
			t,
			paths(fmt.Sprintf(`quick: () => sleep(5).then(() => "v%d"), echo: (request) => request.body`, n)),
		)
	}
	r.api("PUT", "/functions/f", version(0)).has(200)
	long := r.dial("POST /f/echo" + chunkedPost)
	body := long.head().Body

	var clients sync.WaitGroup
	var done atomic.Bool
	for range 8 {
		clients.Go(func() {
			for !done.Load() {
				got := r.do("POST", "/f/quick", nil)
				if got.err != nil || got.StatusCode != 200 {
					t.Errorf("a request got %q, %v", got.body, got.err)
					return
				}
			}
		})
	}
	for n := 1; n <= 5; n++ {
		r.api("PUT", "/functions/f", version(n)).has(200)
		r.get("/f/quick").is(200, fmt.Sprint("v", n))
	}
	done.Store(true)
	clients.Wait()
	long.write("2\r\nv0\r\n0\r\n\r\n")
	expectNext(t, body, "v0")
	eventually(t, "the old workers to end", func() bool { return len(r.liveWorkers()) == 1 })
}

func TestSignedBundles(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	der, err := x509.MarshalPKIXPublicKey(public)
	must(t, err)
	asPEM := string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	for _, text := range []string{
		asPEM, "\ufeff" + strings.ReplaceAll(asPEM, "\n", "\r\n"),
		b64(string(public)) + "\n", b64(string(der)), strings.ToUpper(hex.EncodeToString(public)),
	} {
		key, err := deploy.ParsePublicKey([]byte(text))
		if err != nil || !key.Equal(public) {
			t.Errorf("%q: %v", text, err)
		}
	}
	if _, err := deploy.ParsePublicKey([]byte(hex.EncodeToString(private))); err == nil {
		t.Error("a private key passed for a public one")
	}

	bundle, lax := pack(t, says("ok")), newRig(t)
	lax.api("PUT", "/functions/unsigned", bundle).has(200)
	lax.stop()
	r := newRig(t, func(o *Options) { o.Dir, o.BundleKey = lax.options.Dir, public })
	r.get("/unsigned").has(404)
	signature := b64(string(ed25519.Sign(private, []byte(bundle))))
	r.api("PUT", "/functions/f", bundle).is(401, `{"error":"missing x-bundle-signature-ed25519 header"}`)
	r.api("PUT", "/functions/f", bundle, signatureHeader, "AAAA").
		is(401, `{"error":"invalid x-bundle-signature-ed25519 encoding"}`)
	r.api("PUT", "/functions/f", pack(t, says("no")), signatureHeader, signature).
		is(401, `{"error":"bundle signature verification failed"}`)
	r.api("PUT", "/functions/index", bundle, signatureHeader, signature).has(200)
	r.api("POST", "/functions/index/reload", "").has(200)
	r.get("/index").is(200, "ok")
}

func TestTheHostTableComesFirst(t *testing.T) {
	r := newRig(t)
	r.serve("echo", echoURL)
	r.api("GET", "/routing", "").is(200, `{"enabled":false,"routes":[],"source":null}`)
	const table = `{"manifestVersion":1,"routes":[{"host":"*.shop.test","path":"/api/*","targetFunction":"echo"}]}`
	r.api("POST", "/routing/validate", table).is(200, `{"manifestVersion":1,"routeCount":1,"valid":true}`)
	r.get("/api/x", "Host", "shop.test").has(404)
	r.api("PUT", "/routing", `{"routes":[]}`).has(400, "invalid routing manifest", `"valid":false`)
	r.api("PUT", "/routing", table).is(200, `{"enabled":true,"routeCount":1,"source":"admin-api"}`)
	r.get("/api/x", "Host", "EU.shop.test:81").is(200, "GET http://eu.shop.test:81/api/x")
	r.get("/echo/x", "Host", "other.test").is(200, "GET http://other.test/x")
}

func TestAFunctionGetsOnlyWhatWasGranted(t *testing.T) {
	t.Setenv("HOST_ONLY", "x")
	secret, err := egress.NewSecret("TOKEN", "the-real-value", "api.example.com")
	must(t, err)
	r := newRig(t, func(o *Options) {
		o.Grants = []deploy.Grant{
			{Function: "bare", Name: "REGION", Value: "own"},
			{Name: "REGION", Value: "eu"},
			{Name: "OTHER", Value: "o"},
			{Function: "shop", Name: "TOKEN", Secret: &secret},
		}
	})
	const code = `export default { fetch: (_, env) =>
		[env, env, env].map((e) => Object.entries(e).sort().join(" ")).join("|") }`
	thrice := func(text string) string { return text + "|" + text + "|" + text }
	r.serve("bare", code)
	r.get("/bare").is(200, thrice("OTHER,o REGION,own"))
	must(
		t,
		r.Functions.Add(
			deploy.Source{
				Path: writeFiles(
					t,
					"manifest.json",
					manifestWith("shop", `"env":{"allow":["REGION","HOST_ONLY"],"secretRefs":["TOKEN"]}`),
					"index.ts",
					code,
				),
			},
		),
	)
	r.get("/shop").is(200, thrice("REGION,eu TOKEN,"+secret.Placeholder))
	r.awaitLog("not granted", "HOST_ONLY")
}

func TestAFunctionThatCannotLoadIsNamedWithThePlace(t *testing.T) {
	r := newRig(t)
	whole := pack(t, says("ok"))
	dir := writeFiles(
		t,
		"syntax.ts",
		"\nconst = 1",
		"missing.ts",
		"\n\nimport './gone.ts'",
		"cut.eszip",
		whole[:len(whole)-40],
		"app/manifest.json",
		"{\n\"manifestVersion\": 2,\n\"name\" 1}",
		"throws.ts",
		"\nnull.x",
		"a/same.ts",
		says("a"),
		"b/same.ts",
		says("b"),
		"whole.eszip",
		whole,
		"regexp.js",
		"let a;\nconst r = /(/u; export default () => r",
		"module.ts",
		"import 'node:os';\n\nimport 'node:nothing'",
		"linked.ts",
		"import { stat } from 'node:fs'; import './export.ts'; export default stat",
		"export.ts",
		"\nimport { nope } from 'node:fs'; nope()",
	)
	must(t, r.Functions.Add(deploy.Source{Path: filepath.Join(dir, "a/same.ts")}))
	must(t, r.Functions.Add(deploy.Source{Path: filepath.Join(dir, "whole.eszip")}))
	r.get("/whole").is(200, "ok")
	for path, parts := range map[string][]string{
		"syntax.ts": {"syntax.ts:2:7"}, "missing.ts": {"missing.ts:3:8", "gone.ts"}, "cut.eszip": {"cut.eszip", "byte"},
		"app": {"manifest.json:3:"}, "throws.ts": {"TypeError", "throws.ts:2:"}, "b/same.ts": {"both named 'same'"},
		"regexp.js": {"SyntaxError", "regexp.js:2:11"}, "module.ts": {"node:nothing", "module.ts:3:"},
		"linked.ts": {"'nope'", "export.ts:2:"},
	} {
		err := r.Functions.Add(deploy.Source{Path: filepath.Join(dir, path)})
		for _, part := range parts {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%s: %v, want %q in it", path, err, part)
			}
		}
	}
}

func TestWatchDeploysEachChange(t *testing.T) {
	r := newRig(t)
	dir := writeFiles(t, "f.ts", `import { word } from "./word.ts"; export default () => word`)
	save := func(code string) {
		must(t, os.WriteFile(filepath.Join(dir, "draft"), []byte(code), 0o644))
		must(t, os.Rename(filepath.Join(dir, "draft"), filepath.Join(dir, "word.ts")))
	}
	r.Functions.Watch(t.Context(), deploy.Source{Path: filepath.Join(dir, "f.ts")}, 10*time.Millisecond)
	r.awaitLog("cannot deploy", "word.ts")
	save(`export const word = "one"`)
	r.awaitBody("/f", "one")
	save(`export const word = = `)
	r.awaitLog("cannot deploy", "word.ts:1:")
	r.get("/f").is(200, "one")
	save(`export const word = "two"`)
	r.awaitBody("/f", "two")
}
