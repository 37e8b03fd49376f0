package gateway

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
)

func TestAHostileResponseIsRefused(t *testing.T) {
	for _, message := range []string{
		"", "200", "200=\n", "200=\n\na\nb\n", "101=\n\n\n", "600=\n\n\n", "2x0=\n\n\n", "200~-1\n\n\n", "200~\n\n\nbody",
		"200=\nOK\rx: y\n\n", "200=\n\na b\nc\n\n", "200=\n\nContent-Length\n5\n\n", "200=\n\na\nb\rc: d\n\n", "200=\n\na\n€\n\n", "200=\n\na\n\xff\n\n",
	} {
		if _, err := parseResponse([]byte(message), &fasthttp.ResponseHeader{}); err == nil {
			t.Errorf("%q was accepted", message)
		}
	}
}

// Whatever a worker sends, a client reads one response with that body, and nothing after it.
func FuzzParseResponse(f *testing.F) {
	f.Add([]byte("200=\nOK\ncontent-type\ntext/plain\nset-cookie\na=é\ncontent-length\n1\n\nhello"))
	f.Add([]byte("404~12\n\ntransfer-encoding\nchunked\n\n"))
	f.Fuzz(func(t *testing.T, message []byte) {
		var out fasthttp.Response
		r, err := parseResponse(message, &out.Header)
		if err != nil || r.thrown != nil || out.StatusCode() == 204 || out.StatusCode() == 304 {
			return
		}
		out.SetBodyRaw(r.body)
		in := bufio.NewReader(strings.NewReader(out.String()))
		response, err := http.ReadResponse(in, nil)
		if err != nil {
			t.Fatalf("%q: %v", out.String(), err)
		}
		if body, _ := io.ReadAll(response.Body); !bytes.Equal(body, r.body) || in.Buffered() > 0 {
			t.Fatalf("%q was read as %q", out.String(), body)
		}
	})
}

func FuzzSplitTarget(f *testing.F) {
	for _, target := range []string{"/a/b?c#d", "/a/%2e%2E/b/.", `/a\..\é`, "http://h?x", "*"} {
		f.Add([]byte(target))
	}
	f.Fuzz(func(t *testing.T, target []byte) {
		path, query, ok := splitTarget(target)
		if !ok {
			return
		}
		segments := strings.Split(strings.ReplaceAll(strings.ToLower(path), "%2e", "."), "/")
		if path[0] != '/' || !pathChars.holds([]byte(path)) || slices.Contains(segments, "..") || slices.Contains(segments, ".") {
			t.Fatalf("%q gave the path %q", target, path)
		}
		if again, _, _ := splitTarget([]byte(path)); again != path || bytes.ContainsAny(appendQuery(nil, query), "\r\n #") {
			t.Fatalf("%q gave %q, then %q, and the query %q", target, path, again, query)
		}
	})
}
