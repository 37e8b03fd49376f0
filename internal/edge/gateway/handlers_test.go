package gateway

import (
	"strings"
	"testing"
)

func TestEveryHandlerShape(t *testing.T) {
	r := newRig(t)
	for name, code := range map[string]string{
		"function": `export default (request: Request) => new Response("ok")`,
		"methods":  `export default { word: "ok", async GET() { return this.word } }`,
		"fetch":    `export default new (class { word = "ok"; fetch() { return new Response(this.word) } })()`,
		"serve": `await Deno.serve((_, info) =>
			info.remoteAddr.hostname === "127.0.0.1" ? "ok" : "no").finished`,
		"serve-options": `Deno.serve({ port: 1, onError: () => new Response("ok") }, () => { throw 1 })`,
		"serve-handler": `Deno.serve({ handler: () => "ok" })`,
		"serve-fetch":   `setTimeout(() => Deno.serve({ fetch: () => "ok" }), 20)`,
		"listener-last": `Deno.serve(() => "no"); addEventListener("fetch", (e) =>
			e.respondWith(Promise.resolve(new Response(e.request.method === "GET" && "ok"))))`,
		"serve-last":     `addEventListener("fetch", (e) => e.respondWith("no")); Deno.serve(() => "ok")`,
		"default-wins":   `Deno.serve(() => "no"); export default () => "ok"`,
		"default-unused": `Deno.serve(() => "ok"); export default { note: 1 }`,
	} {
		r.serve(name, code)
		r.get("/"+name).is(200, "ok")
	}
	r.do("POST", "/methods/", nil).is(405, `{"error":"method_not_allowed"}`).header("Allow", "GET")
	r.serve("idle", `export const nothing = 1`)
	r.get("/idle").has(503, "no handler registered", "'idle'")
}

func TestReturnedValues(t *testing.T) {
	r := newRig(t)
	r.serve("f", paths(`
		none: () => undefined, text: () => "é", number: () => 5n,
		bytes: () => new Uint8Array([104, 105]), json: () => [1, { a: 2 }],
		data: () => ({ status: "ok" }), blob: () => new Blob(["b"], { type: "text/x-b" }),
		stream: () => new Blob(["s"]).stream(),
		envelope: () => ({ status: 201, body: { a: 1 }, headers: { "x-a": "1", "set-cookie": ["a=1", "b=2"] } }),
		builder: () => ({ toResponse: () => new Response("built", { status: 202, statusText: "Fine" }) }),
		error: () => Response.error(),
		used: async () => { const response = new Response("x"); await response.text(); return response },
		large: () => "é".repeat(100000), edge: () => "€".repeat(65536)`))
	const text, json = "text/plain; charset=utf-8", "application/json; charset=utf-8"
	r.get("/f/none").is(204, "").header("Content-Type")
	r.get("/f/text").is(200, "é").header("Content-Type", text)
	r.get("/f/number").is(200, "5").header("Content-Type", text)
	r.get("/f/bytes").is(200, "hi").header("Content-Type", "application/octet-stream")
	r.get("/f/json").is(200, `[1,{"a":2}]`).header("Content-Type", json)
	r.get("/f/data").is(200, `{"status":"ok"}`)
	r.get("/f/blob").is(200, "b").header("Content-Type", "text/x-b")
	r.get("/f/stream").is(200, "s").header("Content-Type")
	r.get("/f/envelope").is(201, `{"a":1}`).header("X-A", "1").header("Set-Cookie", "a=1", "b=2")
	if got := r.get("/f/builder").is(202, "built"); got.Status != "202 Fine" {
		t.Errorf("status line %q", got.Status)
	}
	for _, path := range []string{"/f/error", "/f/used"} {
		r.awaitLog("TypeError", r.get(path).has(500, "internal_error").Header.Get(correlationHeader))
	}
	r.get("/f/large").is(200, strings.Repeat("é", 100000)).header("Content-Length", "200000")
	r.get("/f/edge").is(200, strings.Repeat("€", 65536))
	r.do("HEAD", "/f/text", nil).is(200, "").header("Content-Length", "2")
	r.do("HEAD", "/f/stream", nil).is(200, "")
}

func TestThunderHTTP(t *testing.T) {
	r := newRig(t)
	r.serve("f", `import * as h from "thunder:http";`+paths(`
		json: () => h.JSONResponse({ a: 1 }).status(h.HTTP.Created).header("x-a", "1").appendHeader("x-a", "2")
			.cookie("s", "1").cookie("t", "2", "Secure"),
		html: () => h.HTMLResponse("<p>").withHeaders({ "x-b": "b" }).toResponse(),
		text: () => h.TextResponse("t").status(h.HTTP.NoContent),
		file: () => h.FileResponse(encode("f")).attachment('é".txt'),
		blob: () => h.BlobResponse(new Blob(["b"], { type: "a/b" })),
		sse: () => h.StreamResponse(new Blob(["data: 1"]).stream()).sse(),
		redirect: () => h.RedirectResponse("/x"), empty: () => h.EmptyResponse(),
		error: () => h.ErrorResponse("bad", { at: 1 }), auto: () => h.AutoResponse({ a: 1 }, { status: 202 }),
		binary: () => h.BinaryResponse(encode("x"))`))
	r.get("/f/json").
		is(201, `{"a":1}`).
		header("X-A", "1", "2").
		header("Set-Cookie", "s=1; Path=/; HttpOnly", "t=2; Secure")
	r.get("/f/html").is(200, "<p>").header("Content-Type", "text/html; charset=utf-8").header("X-B", "b")
	r.get("/f/text").is(204, "")
	r.get("/f/file").
		is(200, "f").
		header("Content-Disposition", `attachment; filename="__.txt"; filename*=UTF-8''%C3%A9%22.txt`)
	r.get("/f/blob").is(200, "b").header("Content-Type", "a/b")
	r.get("/f/sse").is(200, "data: 1").header("Content-Type", "text/event-stream; charset=utf-8")
	r.get("/f/redirect").is(302, "").header("Location", "/x")
	r.get("/f/empty").is(204, "")
	r.get("/f/error").is(500, `{"error":"bad","details":{"at":1}}`)
	r.get("/f/auto").is(202, `{"a":1}`)
	r.get("/f/binary").is(200, "x").header("Content-Type", "application/octet-stream")
}

func TestWaitUntilOutlastsTheResponse(t *testing.T) {
	r := newRig(t)
	r.serve("f", paths(`
		later(_, { waitUntil }) {
			waitUntil((async () => { while (!state.go) await sleep(5); state.done = true })());
			waitUntil(Promise.reject(new Error("unlucky")));
			return new Blob(["sent"]).stream();
		},
		forgets() { setTimeout(() => (state.fired = true), 1); return "sent" },
		async go() { await sleep(50); state.go = true }`))
	r.get("/f/later").is(200, "sent")
	r.get("/f/forgets").is(200, "sent")
	r.get("/f/go").is(204, "")
	r.awaitBody("/f/state", `"done":true`)
	r.get("/f/state").is(200, `{"count":0,"fired":true,"go":true,"done":true}`)
	r.awaitLog("waitUntil", "unlucky")
}

func TestALateRejectionNeverFailsAnotherRequest(t *testing.T) {
	r := newRig(t)
	r.serve("f", paths(`
		a() { setTimeout(() => Promise.reject(Error("late")), 50); return "A" },
		held(_, ctx) { setTimeout(() => Promise.reject(Error("held")), 50); ctx.waitUntil(sleep(80)); return "A" },
		b: () => new Promise((r) => setTimeout(r, 100, "B"))`))
	r.get("/f/a").is(200, "A")
	held := r.get("/f/held").is(200, "A")
	b := r.get("/f/b").is(200, "B")
	r.awaitLog("Error: held", held.Header.Get(correlationHeader))
	r.awaitLog("Error: late")
	if strings.Contains(r.logText(), b.Header.Get(correlationHeader)) {
		t.Error("a rejection was laid at the wrong door")
	}
}

func TestAnObjectWithOtherKeysIsData(t *testing.T) {
	r := newRig(t)
	r.serve("f", `import { AutoResponse } from "thunder:http";`+paths(`
		echo: (request) => request.json(), auto: async (request) => AutoResponse(await request.json())`))
	for _, path := range []string{"/f/echo", "/f/auto"} {
		for _, data := range []string{
			`{"id":7,"body":"a comment"}`, `{"status":404,"order":1}`, `{"headers":{"x-a":"1"},"rows":[]}`, `{}`,
		} {
			r.do("POST", path, strings.NewReader(data)).is(200, data).header("X-A")
		}
		r.do("POST", path, strings.NewReader(`{"body":"b"}`)).is(200, "b")
		r.do("POST", path, strings.NewReader(`{"body":"b","status":201,"headers":{"x-a":"1"}}`)).
			is(201, "b").header("X-A", "1")
	}
}
