package gateway

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	frames "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// secureRig is a gateway that also listens with TLS, and whose client speaks HTTP/2 there.
type secureRig struct {
	*rig
	addr  string
	trust *tls.Config
}

func newSecureRig(t *testing.T, adjust ...func(*Options)) secureRig {
	r := newRig(t, adjust...)
	donor := httptest.NewTLSServer(nil) // of a certificate
	donor.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() { _ = r.Serve(listener, donor.TLS) }()
	trust := donor.Client().Transport.(*http.Transport).TLSClientConfig
	r.client.Transport = &http.Transport{TLSClientConfig: trust.Clone(), ForceAttemptHTTP2: true}
	return secureRig{r, listener.Addr().String(), trust}
}

func (r secureRig) do(method, path string, body io.Reader, headers ...string) reply {
	r.t.Helper()
	got := r.send(method, "https://"+r.addr+path, body, headers...)
	if got.Response != nil && got.ProtoMajor != 2 {
		r.t.Errorf("%s went over %s", path, got.Proto)
	}
	return got
}

func (r secureRig) get(path string, headers ...string) reply {
	return r.do("GET", path, nil, headers...)
}

// open returns a response whose body is yet to be read.
func (r secureRig) open(method, path string, body io.Reader) io.ReadCloser {
	r.t.Helper()
	request, err := http.NewRequest(method, "https://"+r.addr+path, body)
	must(r.t, err)
	response, err := r.client.Do(request)
	must(r.t, err)
	r.t.Cleanup(func() { response.Body.Close() })
	return response.Body
}

// dialFrames opens a connection that the test writes its own frames on.
func (r secureRig) dialFrames() *frames.Framer {
	r.t.Helper()
	config := r.trust.Clone()
	config.NextProtos = []string{http2Name}
	socket, err := tls.Dial("tcp", r.addr, config)
	must(r.t, err)
	r.t.Cleanup(func() { socket.Close() })
	must(r.t, socket.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(socket, frames.ClientPreface)
	must(r.t, err)
	framer := frames.NewFramer(socket, socket)
	must(r.t, framer.WriteSettings())
	return framer
}

func headOfGet(stream uint32, path string, whole bool) frames.HeadersFrameParam {
	var block strings.Builder
	encoder := hpack.NewEncoder(&block)
	for name, value := range map[string]string{":method": "GET", ":scheme": "https", ":authority": "a", ":path": path} {
		_ = encoder.WriteField(hpack.HeaderField{Name: name, Value: value, Sensitive: true})
	}
	fragment := []byte(block.String())
	return frames.HeadersFrameParam{StreamID: stream, BlockFragment: fragment, EndStream: true, EndHeaders: whole}
}

// awaitEnd reads frames and answers pings, until a stream is reset or the connection ends.
func awaitEnd(t *testing.T, framer *frames.Framer, answerPings bool) {
	t.Helper()
	for {
		frame, err := framer.ReadFrame()
		if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // it is not wrapped
			t.Fatal("the gateway keeps a stalled client")
		}
		if _, reset := frame.(*frames.RSTStreamFrame); reset || err != nil {
			return
		}
		if ping, ok := frame.(*frames.PingFrame); ok && answerPings {
			_ = framer.WritePing(true, ping.Data)
		}
	}
}

func TestHTTP2CarriesWhatHTTP1Does(t *testing.T) {
	r := newSecureRig(t)
	r.serve("f", paths(`
		shows: ({ url, headers }) => [url, headers.get("host"), headers.get("cookie"), headers.get("x-a")].join(" "),
		echo: (request) => new Response(request.body),
		cookies: () => new Response("<html>", { headers: [["set-cookie", "a=1"], ["set-cookie", "b=2"],
			["connection", "x-hop"], ["x-hop", "1"]] }),
		bare: () => new Response(encode("<html>")), none: () => null, large: () => "x".repeat(1 << 20),
		throws() { throw 1 },
		breaks: () => new ReadableStream({ async start(c) { c.enqueue(encode("a")); await sleep(20); c.error(1) } }),
		endless(request) { request.signal.onabort = () => state.count++; return new ReadableStream() }`))
	r.get("/f/shows?q", "Host", "a.test", "Cookie", "a=1; b=2", "X-A", "1", "X-A", "2").
		is(200, "https://a.test/shows?q a.test a=1; b=2 1, 2")
	r.get("/f/cookies").is(200, "<html>").header("Set-Cookie", "a=1", "b=2").header("X-Hop")
	r.get("/f/bare").header("Content-Type").header("Content-Length", "6")
	r.get("/f/none").is(204, "")
	r.do("HEAD", "/f/large", nil).is(200, "").header("Content-Length", "1048576")
	large := r.get("/f/large").is(200, strings.Repeat("x", 1<<20)).body
	r.do("POST", "/f/echo", strings.NewReader(large)).is(200, large)
	failed := r.get("/f/throws").has(500, "internal_error")
	r.awaitLog("request failed", `"request":"`+failed.Header.Get(correlationHeader)+`"`)
	r.get("/none").has(404)
	if r.get("/f/breaks").err == nil {
		t.Error("a body that was cut off passed for a whole one")
	}

	// Both bodies stream at once, and leaving one stream leaves the others be.
	upload, feed := io.Pipe()
	echoed := r.open("POST", "/f/echo", upload)
	must(t, r.open("GET", "/f/endless", nil).Close())
	eventually(t, "the abort", func() bool { return r.get("/f/state").body == `{"count":1}` })
	_, err := io.WriteString(feed, "one")
	must(t, err)
	expectNext(t, echoed, "one")

	// A shutdown lets it finish.
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		r.Shutdown(t.Context())
	}()
	<-r.running.Done()
	_, err = io.WriteString(feed, "two")
	must(t, err)
	feed.Close()
	expectNext(t, echoed, "two")
	eventually(t, "the shutdown", func() bool { return isClosed(stopped) })
}

func TestHTTP2HasTheLimitsOnSizesAndCounts(t *testing.T) {
	r := newSecureRig(t, func(o *Options) { o.MaxRequestBody, o.MaxResponseBody, o.MaxConnections = 1000, 2000, 1 })
	r.serve("f", paths(`reads: (request) => request.text(), large: () => "x".repeat(2001)`))
	r.do("POST", "/f/reads", strings.NewReader(strings.Repeat("x", 1000))).has(200)
	r.do("POST", "/f/reads", strings.NewReader(strings.Repeat("x", 1001))).has(413)
	r.do("POST", "/f/reads", io.MultiReader(strings.NewReader(strings.Repeat("x", 1001)))).has(413)
	r.get("/f/large").has(500, "response body too large")
	r.get("/f/state", "X-Long", strings.Repeat("x", maxRequestHead)).is(431, `{"error":"request headers too large"}`)
	r.client.Transport = r.client.Transport.(*http.Transport).Clone()
	r.get("/f/state").has(503, "too many connections")

	rated := newSecureRig(t, func(o *Options) { o.RateLimit = 1 })
	eventually(t, "a refusal", func() bool { return rated.get("/none").StatusCode == 429 })
}

func TestHTTP2DropsAStalledClientAndWaitsForASlowFunction(t *testing.T) {
	t.Parallel()
	r := newSecureRig(t, func(o *Options) { o.ClientTimeout = 1500 * time.Millisecond })
	r.serve("f", paths(`reads: (request) => request.text(), large: () => "x".repeat(1 << 20),
		async slow(request) {
			await sleep(2000);
			const { length } = await request.text();
			return new ReadableStream({ async start(c) {
				c.enqueue(encode(length)); await sleep(2000); c.enqueue(encode("!")); c.close() } }) }`))
	silent, stuck, deaf := r.dialFrames(), r.dialFrames(), r.dialFrames()
	must(t, stuck.WriteHeaders(headOfGet(1, "/f/state", true)))
	must(t, stuck.WriteHeaders(headOfGet(3, "/f/state", false)))
	must(t, deaf.WriteHeaders(headOfGet(1, "/f/large", true)))
	awaitEnd(t, deaf, true)
	awaitEnd(t, silent, true)
	awaitEnd(t, stuck, false)

	upload, feed := io.Pipe()
	defer feed.Close()
	r.do("POST", "/f/reads", upload).is(408, `{"error":"request body timed out"}`)
	r.do("POST", "/f/slow", strings.NewReader(strings.Repeat("x", 2<<20))).is(200, "2097152!")
}
