package gateway

import (
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/function"
)

// serveWorker packs a folder and serves the bundle, so that all it needs must be in there.
func (r *rig) serveWorker(pairs ...string) {
	r.t.Helper()
	loaded, err := function.Load(writeFiles(r.t, pairs...), function.Options{})
	must(r.t, err)
	packed, err := loaded.Pack()
	must(r.t, err)
	file := filepath.Join(writeFiles(r.t, "worker.eszip", string(packed)), "worker.eszip")
	must(r.t, r.Functions.Add(deploy.Source{Path: file}))
}

func (r *rig) serveWorkerPaths(imports, members string) {
	r.t.Helper()
	r.serveWorker("wrangler.toml", "name = 'w'\nmain = 'index.ts'", "index.ts", imports+paths(members))
}

func TestAWorkerHasItsAssetsVariablesAndClient(t *testing.T) {
	r := newRig(t, func(o *Options) { o.Grants = []deploy.Grant{{Name: "region", Value: "granted"}} })
	r.serveWorker(
		"wrangler.json", `{"name": "shop", "main": "site/_worker.js",
			"assets": {"directory": "site", "binding": "FILES"},
			"vars": {"region": "eu", "SIZES": [1, 2]}, "kv_namespaces": [{"binding": "KV"}]}`,
		"site/_worker.js", `import { env, WorkerEntrypoint } from "cloudflare:workers";
			export default class extends WorkerEntrypoint {
				async fetch(request) {
					if (request.url.endsWith("/logo")) return env.FILES.fetch(new URL("/logo.svg", request.url));
					if (request.method === "POST") return env.FILES.fetch(request);
					let kv; try { env.KV.get("a") } catch (error) { kv = error.message }
					const client = request.headers.get("cf-connecting-ip");
					return Response.json([this.env === env, env.region, env.SIZES, process.env.SIZES, client, kv]);
				}
			}`,
		"site/logo.svg", "<svg/>", "site/docs/index.html", "docs",
		"site/a/notes.md", "private", "site/keep.md", "public",
		"site/.assetsignore", "*.md\r\n!/keep.md\r\n", "site/.env", "private",
	)
	fromCode := `[true,"granted",[1,2],"[1,2]","127.0.0.1",` +
		`"env.KV is not supported: nativesandbox has no kv_namespaces bindings"]`
	r.get("/shop/", "cf-connecting-ip", "203.0.113.9").is(200, fromCode)
	r.get("/shop/logo.svg").is(200, "<svg/>").header("Content-Type", "image/svg+xml")
	r.get("/shop/logo").is(200, "<svg/>").header("Content-Type", "image/svg+xml")
	r.do("POST", "/shop/logo.svg", strings.NewReader("x")).is(405, "")
	r.get("/shop/keep.md").is(200, "public")
	for _, private := range []string{"_worker.js", "a/notes.md", ".env", ".assetsignore"} {
		r.get("/shop/"+private).is(200, fromCode)
	}
	r.dial("GET /shop/docs HTTP/1.1\r\nHost: a\r\n\r\n").reply().header("Location", "/shop/docs/")
	r.dial("GET /docs/ HTTP/1.1\r\nHost: shop.localhost:8080\r\n\r\n").reply().is(200, "docs")
}

func TestOnlyAFunctionWithASiteHasALocalHost(t *testing.T) {
	r := newRig(t)
	r.serve("api", `export default (request) => new URL(request.url).pathname`)
	r.dial("GET /api/a HTTP/1.1\r\nHost: api.localhost\r\n\r\n").reply().is(200, "/a")
}

func TestASiteNeedsNoCode(t *testing.T) {
	r := newRig(t)
	r.serveWorker("wrangler.jsonc", `{"name": "docs", "assets": {"directory": ".", "not_found_handling": "404-page"}}`,
		"index.html", "home", "404.html", "lost")
	r.get("/docs/").is(200, "home")
	r.get("/docs/wrangler.jsonc").is(404, "lost")
	r.do("POST", "/docs/", nil).is(405, "")
}

func TestABuildForPagesRunsItsWorkerFirst(t *testing.T) {
	r := newRig(t)
	r.serveWorker("package.json", "{}", "wrangler.toml", "not read",
		".wrangler/deploy/config.json", `{"configPath": "../../dist/_worker.js/wrangler.json"}`,
		"dist/_worker.js/wrangler.json", `{"name": "pages", "pages_build_output_dir": ".."}`,
		"dist/_worker.js/index.js", `export default { fetch: () => new Response("worker") }`,
		"dist/_routes.json", `{"version": 1, "include": ["/*"], "exclude": ["/static/*", "/_worker.js/*"]}`,
		"dist/index.html", "home", "dist/a.txt", "a", "dist/static/b.txt", "b")
	r.get("/pages/a.txt").is(200, "worker")
	r.get("/pages/static/b.txt").is(200, "b")
	r.get("/pages/_worker.js/index.js").is(200, "home")
}

func TestPagesFunctionsAreNotDroppedInSilence(t *testing.T) {
	folder := writeFiles(t, "wrangler.toml", "name = 'a'\npages_build_output_dir = 'dist'",
		"dist/index.html", "private", "functions/_middleware.js", "export function onRequest() {}")
	_, err := function.Load(folder, function.Options{})
	if err == nil || !strings.Contains(err.Error(), "wrangler pages functions build --outdir dist/_worker.js") {
		t.Errorf("got %v", err)
	}
}

func TestAWorkerThatPassesARequestOnPassesItsRedirectBack(t *testing.T) {
	r := newRig(t)
	r.serveWorker(
		"wrangler.json", `{"name": "w", "main": "a.js", "assets": {"directory": "site", "run_worker_first": true}}`,
		"a.js", `export default { fetch: (request, env) => env.ASSETS.fetch(new Request(request.url, request)) }`,
		"site/docs/index.html", "docs", "site/_redirects", "/away https://other.test/docs/")
	for path, want := range map[string]string{"/docs": "/docs/", "/away": "https://other.test/docs/"} {
		r.dial("GET "+path+" HTTP/1.1\r\nHost: w.localhost\r\n\r\n").reply().header("Location", want)
	}
}

func TestTheCacheKeepsAnErrorOnlyIfItSaysSo(t *testing.T) {
	r := newRig(t)
	r.serveWorkerPaths("", `async try() {
		const kept = async (headers) => {
			await caches.default.put("https://a.test/", new Response("", { status: 500, headers }));
			return caches.default.delete("https://a.test/");
		};
		return [await kept({}), await kept({ "cache-control": "max-age=60" })].join(" ");
	}`)
	r.get("/w/try").is(200, "false true")
}

func TestTheCacheKeepsOnlyWhatMayBeShared(t *testing.T) {
	r := newRig(t)
	r.serveWorkerPaths("", `async try() {
		const kept = async (headers, asked = {}, size = 1) => {
			const url = "https://a.test/" + state.count++;
			await caches.default.put(url, new Response("x".repeat(size), { headers }));
			const found = await caches.default.match(new Request(url, { headers: asked }));
			return (await found?.text()) ?? "-";
		};
		const results = [await kept({}), await kept({ "set-cookie": "a=b" }),
			await kept({ "cache-control": "private" }),
			await kept({ "cache-control": "max-age=0" }), await kept({ vary: "cookie" }, { cookie: "a" }),
			await kept({}, {}, 2 << 20), await (await caches.open("other")).delete("https://a.test/0"),
			await caches.default.delete("https://a.test/0")];
		for (let i = 0; i < 10; i++) await kept({}, {}, 1 << 20);
		return [...results, await caches.default.delete("https://a.test/6")].join(" ");
	}`)
	r.get("/w/try").is(200, "x - - - - - false true false")
}

func TestWaitUntilOfTheModuleHoldsItsRequest(t *testing.T) {
	r := newRig(t)
	r.serveWorkerPaths(`import { waitUntil } from "cloudflare:workers";`,
		`later() { waitUntil(sleep(20).then(() => { throw new Error("late") })) }`)
	id := r.get("/w/later").is(204, "").Header.Get(correlationHeader)
	r.awaitLog("Uncaught (in waitUntil)", "late", id)
}

func TestAWorkerOpensSocketsAsStreams(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(conn, conn)
			conn.Close()
		}
	}()
	r := newRig(t, allowLoopback)
	r.serveWorkerPaths(`import { connect } from "cloudflare:sockets";`, `async echo() {
		const socket = connect("`+listener.Addr().String()+`", { allowHalfOpen: true });
		await socket.opened;
		await new Response("ping").body.pipeTo(socket.writable);
		const text = await new Response(socket.readable).text();
		await socket.closed;
		return text;
	}`)
	r.get("/w/echo").is(200, "ping")
}
