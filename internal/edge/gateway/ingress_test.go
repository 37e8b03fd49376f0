package gateway

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

const echoURL = `export default (request) => request.method + " " + request.url`

func TestRoutingByName(t *testing.T) {
	r := newRig(t)
	r.serve("echo", echoURL)
	for target, want := range map[string]string{
		"/echo": "/", "/echo?a=1": "/?a=1", "/echo/a/b?q=%20&r": "/a/b?q=%20&r", "/echo//a%2Fb": "//a%2Fb",
		"/other/../echo/a/./%2E%2e/b": "/b", `/echo\a`: "/a",
		"/echo/é?é": "/%C3%A9?%C3%A9", "http://shop.test/echo/x": "/x",
	} {
		r.dial("GET "+target+" HTTP/1.1\r\nHost: shop.test\r\n\r\n").reply().is(200, "GET http://shop.test"+want)
	}
	r.get("/").is(404, `{"error":"no function specified"}`).header("Content-Type", "application/json")
	r.get("/nope/").is(404, `{"error":"function 'nope' not found or not running"}`)
	r.get("/_internal/health").is(404, `{"error":"not found"}`)
	r.get("/Bad_Name").is(400, `{"error":"invalid function name"}`)
	r.dial("GET /echo HTTP/1.1\r\nHost: a/b\r\n\r\n").reply().has(400)
	r.dial("nonsense\r\n\r\n").reply().is(400, `{"error":"malformed request"}`)
	r.get("/echo", "Cookie", strings.Repeat("a", 30<<10)).has(200)
	r.get("/echo", "Cookie", strings.Repeat("a", 33<<10)).has(431)
}

func TestHeadersCrossBothWaysUnjoined(t *testing.T) {
	r := newRig(t)
	r.serve("f", paths(`
		cookies(request) {
			const headers = new Headers({ "x-latin": request.headers.get("x-latin"),
			"content-length": "999", "transfer-encoding": "gzip", "correlation-id": "mine" });
			for (const cookie of request.headers.getSetCookie()) headers.append("set-cookie", cookie);
			return new Response(request.headers.get("x-latin").length + request.headers.get("x-two"), { headers });
		},
		trace: (request) => request.headers.get("traceparent"),
		huge: () => new Response("", { headers: { a: "a".repeat(70000) } })`))
	first, second := "a=1; Expires=Tue, 01 Jan 2030 00:00:00 GMT", "b=2"
	r.get("/f/cookies", "Set-Cookie", first, "Set-Cookie", second, "X-Latin", "\xe9\xff", "X-Two", "a", "X-Two", "b").
		is(200, "2a, b").header("Set-Cookie", first, second).header("X-Latin", "\xe9\xff").header("Content-Length", "5")

	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	parent := "00-" + trace + "-00f067aa0ba902b7-01"
	r.get("/f/trace", "traceparent", parent).is(200, parent).header(correlationHeader, trace)
	made := r.get("/f/trace", "traceparent", "junk")
	id, ok := workerpool.TraceID([]byte(made.body))
	if !ok || id.String() != made.Header.Get(correlationHeader) {
		t.Errorf("traceparent %q, headers %v", made.body, made.Header)
	}
	r.get("/f/huge").has(502, "internal_error").header("A")
}

func TestBodySizeLimits(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxRequestBody, o.MaxResponseBody = 1<<20, 1<<19 })
	r.serve("f", paths(`
		size: async (request) => (await request.arrayBuffer()).byteLength, ignores: () => "ignored",
		whole: (request) => new Uint8Array(Number(new URL(request.url).search.slice(1))),
		endless: () => new ReadableStream({ pull: (c) => c.enqueue(new Uint8Array(4096)),
		cancel() { state.cancelled = true } })`))
	body := func(size int) io.Reader { return strings.NewReader(strings.Repeat("x", size)) }
	const refusal = `{"error":"request body too large","max_size_bytes":1048576,"max_size_mib":1.00}`
	for _, size := range []int{0, 1, wholeBodyLimit, wholeBodyLimit + 1, 1 << 20} {
		r.do("POST", "/f/size", body(size)).is(200, fmt.Sprint(size))
		r.do("POST", "/f/size", io.MultiReader(body(size))).is(200, fmt.Sprint(size))
		r.do("POST", "/f/ignores", body(size)).is(200, "ignored")
		r.do("POST", "/nope", body(size)).has(404)
	}
	r.do("POST", "/f/size", body(1<<20+1)).is(413, refusal)
	r.do("POST", "/f/size", io.MultiReader(body(8<<20))).is(413, refusal)
	r.dial("POST /f/size HTTP/1.1\r\nHost: a\r\nContent-Length: 9999999\r\nExpect: 100-continue\r\n\r\n").
		reply().
		is(413, refusal)
	r.awaitLog(`"limit":"request-body"`, `"function":"f"`)

	r.get("/f/whole?524288").has(200)
	r.get("/f/whole?524289").is(500, `{"error":"response body too large","max_size_bytes":524288,"max_size_mib":0.50}`)
	got := r.get("/f/endless")
	if got.err == nil || len(got.body) > 1<<19 {
		t.Errorf("an endless stream gave %d bytes and %v", len(got.body), got.err)
	}
	r.awaitBody("/f/state", "cancelled")
}

func TestAnUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	r := newRig(t)
	r.serve(
		"f",
		paths(`ignores: () => "ignored", streams: () => new Blob(["ignored"]).stream(), smuggled: () => ++state.count`),
	)
	inner := strings.Repeat("GET /f/smuggled HTTP/1.1\r\nHost: a\r\n\r\n", 400)
	for _, line := range []string{"GET /f/ignores", "POST /f/ignores", "POST /f/streams", "POST /nope"} {
		c := r.dial(fmt.Sprintf("%s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", line, 2*len(inner), inner))
		c.reply()
		_, _ = io.WriteString(c, inner+"GET /f/ignores HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
		_, _ = io.Copy(io.Discard, c.in)
	}
	r.get("/f/state").is(200, `{"count":0}`)
}

func TestRateLimit(t *testing.T) {
	r := newRig(t, func(o *Options) { o.RateLimit = 2 })
	var last reply
	eventually(t, "a refusal", func() bool { last = r.get("/"); return last.StatusCode == 429 })
	last.is(429, `{"error":"rate limit exceeded"}`).header("Retry-After", "1")
	r.awaitBody("/", "no function specified")

	var window rateWindow
	for at, want := range []bool{true, true, false, false, true} {
		if got := window.admit(time.Unix(1, 0).Add(time.Duration(at)*250*time.Millisecond), 2); got != want {
			t.Errorf("request %d: admitted %v", at, got)
		}
	}
}

func TestConnectionLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *Options) { o.MaxConnections = 2 })
	const request, refusal = "GET / HTTP/1.1\r\nHost: a\r\n\r\n", `{"error":"too many connections"}`
	first := r.dial(request)
	first.reply().has(404)
	r.dial(request).reply().has(404)
	r.get("/").is(503, refusal)
	r.dial("GET / HT").reply().is(503, refusal)
	first.Close()
	r.awaitBody("/", "no function specified")
}

func TestSlowClientsAreDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *Options) { o.ClientTimeout, o.MaxResponseBody = time.Second, 0 })
	r.serve("f", paths(`read: (request) => request.text(),
		endless: () => new ReadableStream({ pull: (c) => c.enqueue(new Uint8Array(65536)),
		cancel() { state.cancelled = true } }),
		async patient() { await sleep(1300); return "in time" }`))
	headers := r.dial("GET /f/state HTTP/1.1\r\nHost")
	body := r.dial("POST /f/read HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
	r.dial("GET /f/endless HTTP/1.1\r\nHost: a\r\n\r\n")
	r.get("/f/patient").is(200, "in time")
	headers.reply().has(408)
	body.reply().has(408)
	r.awaitBody("/f/state", "cancelled")
}

func TestTLS(t *testing.T) {
	r := newRig(t)
	r.serve("echo", echoURL)
	donor := httptest.NewTLSServer(http.NotFoundHandler())
	defer donor.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = r.Serve(listener, &tls.Config{Certificates: donor.TLS.Certificates}) }()
	r.client = donor.Client()
	origin := "https://" + listener.Addr().String()
	r.send("PUT", origin+"/echo/a", strings.NewReader(strings.Repeat("x", 1<<20))).is(200, "PUT "+origin+"/a")
}

func TestRoutedApp(t *testing.T) {
	r := newRig(t)
	must(t, r.Functions.Add(deploy.Source{Path: writeFiles(t,
		"manifest.json", manifestWith("shop", `"routes":[
			{"kind":"function","path":"/","entrypoint":"./index.ts"},
			{"kind":"function","path":"/items/:id","entrypoint":"./items.ts","methods":["GET","PUT"]},
			{"kind":"function","path":"/old","entrypoint":"./old.ts"},
			{"kind":"asset","path":"/static/*","assetDir":"./public"}]`),
		"index.ts", `export default () => "home"`, "items.ts", echoURL, "old.ts", `Deno.serve(() => "old")`,
		"public/site style.css", "p{color:red}", "secret.txt", "secret")}))
	r.get("/shop").is(200, "home")
	r.get("/shop/old").is(200, "old")
	r.get("/shop/items/7?x", "Host", "a").is(200, "GET http://a/items/7?x")
	r.do("POST", "/shop/items/7", nil).is(405, `{"error":"method not allowed"}`).header("Allow", "GET, PUT")
	r.get("/shop/items").is(404, `{"error":"route not found"}`)

	const asset = "/shop/static/site%20style.css"
	tag := r.get(asset).is(200, "p{color:red}").header("Content-Type", "text/css; charset=utf-8").Header.Get("Etag")
	r.get(asset, "If-None-Match", tag).is(304, "")
	r.get(asset, "Range", "bytes=2-6").is(206, "color").header("Content-Range", "bytes 2-6/12")
	r.do("HEAD", asset, nil).is(200, "").header("Content-Length", "12")
	r.get("/shop/static/..%2Fsecret.txt").is(404, `{"error":"asset route not found"}`)
}
