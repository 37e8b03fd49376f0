package gateway

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// serveOrigin returns the URL of a server for functions to call.
func serveOrigin(t *testing.T, handler http.HandlerFunc) string {
	origin := httptest.NewServer(handler)
	t.Cleanup(func() {
		origin.CloseClientConnections()
		origin.Close()
	})
	return origin.URL
}

func TestARelayedResponseKeepsItsLengthAndStillStreams(t *testing.T) {
	r := newRig(t, allowLoopback)
	proceed := make(chan struct{}, 1)
	origin := serveOrigin(t, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Length", "8")
		fmt.Fprint(w, "half")
		w.(http.Flusher).Flush()
		select {
		case <-proceed:
			fmt.Fprint(w, "rest")
		case <-request.Context().Done():
		}
	})
	r.serve("f", `export default () => fetch("`+origin+`")`)
	for _, protocol := range []string{"HTTP/1.1", "HTTP/1.0"} {
		response := r.dial("GET /f " + protocol + "\r\nHost: a\r\n\r\n").head()
		if response.ContentLength != 8 {
			t.Errorf("%s: the length is %d", protocol, response.ContentLength)
		}
		expectNext(t, response.Body, "half")
		proceed <- struct{}{}
		rest, err := io.ReadAll(response.Body)
		if string(rest) != "rest" || err != nil {
			t.Errorf("%s: the rest is %q, %v", protocol, rest, err)
		}
	}
}

func TestAStreamIsHeldToItsDeclaredLength(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxResponseBody = 1000 })
	r.serve("f", paths(`
		declares: (request) => new Response(
			new ReadableStream({ async start(c) {
				c.enqueue(encode("half")); await sleep(20); c.enqueue(encode("rest")); await sleep(20); c.close();
			} }),
			{ headers: { "content-length": new URL(request.url).search.slice(1) } }),
		fails: () => new ReadableStream({ async start(c) {
			c.enqueue(encode("half")); await sleep(20); c.error(1) } })`))
	r.get("/f/declares?8").is(200, "halfrest").header("Content-Length", "8")
	r.do("HEAD", "/f/declares?2000", nil).is(200, "").header("Content-Length", "2000")
	r.get("/f/declares?2000").has(500, "response body too large")
	for _, path := range []string{"declares?3", "declares?4", "declares?7", "declares?9", "fails"} {
		for _, protocol := range []string{"HTTP/1.1", "HTTP/1.0"} {
			c := r.dial("GET /f/" + path + " " + protocol + "\r\nHost: a\r\n\r\n")
			if got := c.reply(); got.err == nil {
				t.Errorf("%s over %s: %q passed for a whole body", path, protocol, got.body)
			}
		}
	}
	r.awaitLog("cut off", "Content-Length")
}

func TestHeadersNamedInConnectionStopAtEachHop(t *testing.T) {
	r := newRig(t, allowLoopback)
	origin := serveOrigin(t, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Connection", "X-Back")
		w.Header().Set("X-Back", "1")
		w.Header().Set("X-Kept", "1")
		for _, name := range []string{"X-Hop", "X-User", "X-Kept"} {
			fmt.Fprintf(w, "%s=%s;", name, request.Header.Get(name))
		}
	})
	r.serve("f", paths(strings.ReplaceAll(`
		relays(request) {
			const headers = new Headers(request.headers);
			headers.set("x-user", "ann");
			return fetch(ORIGIN, { headers });
		},
		calls: () => fetch(ORIGIN, { headers: { connection: "a, X-Hop", "x-hop": "1", "x-kept": "1" } }),
		answers: () => new Response("", { headers: [["x-back", "1"], ["connection", "close , X-BACK"]] })`,
		"ORIGIN", `"`+origin+`"`)))
	// A client must not be able to strike out a header that the function adds.
	for _, named := range []string{"x-hop, x-user", "close, X-User,X-HOP"} {
		r.get("/f/relays", "Connection", named, "X-Hop", "1", "X-Kept", "1").
			is(200, "X-Hop=;X-User=ann;X-Kept=1;").header("X-Back").header("X-Kept", "1")
	}
	r.get("/f/calls").is(200, "X-Hop=;X-User=;X-Kept=1;")
	r.get("/f/answers").is(200, "").header("X-Back")
}

func TestFetchAsksOnlyForCodingsThatItDecodes(t *testing.T) {
	r := newRig(t, allowLoopback)
	origin := serveOrigin(t, func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, strings.Join(request.Header.Values("Accept-Encoding"), "|"))
	})
	r.serve("f", `export default (request) => fetch("`+origin+`", request)`)
	for given, want := range map[string]string{
		"gzip, deflate, br, zstd": "gzip, deflate, br", "ZSTD;q=1, GZip ; q=0.5, *;q=0.1": "GZip ; q=0.5",
		"zstd": "identity", "*": "identity", "identity": "identity",
	} {
		r.get("/f", "Accept-Encoding", given).is(200, want)
	}
}
