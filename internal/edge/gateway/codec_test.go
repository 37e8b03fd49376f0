package gateway

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"github.com/valyala/fasthttp"
)

func unconnected() *http1 {
	x := &http1{ctx: &fasthttp.RequestCtx{}}
	x.via = x
	return x
}

func TestAHostileResponseIsRefused(t *testing.T) {
	for _, message := range []string{
		"", "200", "200=\n", "200=\n\na\nb\n", "101=\n\n\n", "200^\n\n\n", "101^\n\n\nbody", "600=\n\n\n",
		"2x0=\n\n\n", "200~-1\n\n\n", "200~\n\n\nbody",
		"200=\nOK\rx: y\n\n", "200=\n\na b\nc\n\n", "200=\n\nContent-Length\n5\n\n",
		"200=\n\na\nb\rc: d\n\n", "200=\n\na\n€\n\n", "200=\n\na\n\xff\n\n",
	} {
		if _, err := workerpool.ParseResponse([]byte(message), unconnected()); err == nil {
			t.Errorf("%q was accepted", message)
		}
	}
}

// Whatever a worker sends, a client reads one response with that body, and nothing after it.
func FuzzParseResponse(f *testing.F) {
	f.Add([]byte("200=\nOK\ncontent-type\ntext/plain\nset-cookie\na=é\ncontent-length\n1\n\nhello"))
	f.Add([]byte("404~12\n\ntransfer-encoding\nchunked\n\n"))
	f.Fuzz(func(t *testing.T, message []byte) {
		x := unconnected()
		out := &x.ctx.Response
		r, err := workerpool.ParseResponse(message, x)
		if err != nil || r.Upgraded || out.StatusCode() == 204 || out.StatusCode() == 304 {
			return
		}
		out.SetBodyRaw(r.Bytes)
		in := bufio.NewReader(strings.NewReader(out.String()))
		response, err := http.ReadResponse(in, nil)
		if err != nil {
			t.Fatalf("%q: %v", out.String(), err)
		}
		body, _ := io.ReadAll(response.Body)
		if !bytes.Equal(body, r.Bytes) || in.Buffered() > 0 {
			t.Fatalf("%q was read as %q", out.String(), body)
		}
	})
}
