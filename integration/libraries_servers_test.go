//go:build integration

package integration

import (
	"bufio"
	"bytes"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// roundTrip makes a request with pairs of header names and values, and follows no redirect.
func (g *runningGateway) roundTrip(method, path string, body io.Reader, headers ...string) *http.Response {
	g.t.Helper()
	request, err := http.NewRequest(method, g.url+path, body)
	if err != nil {
		g.t.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := g.client.Transport.RoundTrip(request)
	if err != nil {
		g.t.Fatal(err)
	}
	g.t.Cleanup(func() { response.Body.Close() })
	return response
}

func expectResponse(t *testing.T, response *http.Response, status int, body string) {
	t.Helper()
	got, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || string(got) != body {
		t.Errorf("%s: %d %.200q, %v; want %d %.200q", response.Request.URL, response.StatusCode, got, err, status, body)
	}
}

func TestExpressAndKoaServeThroughNodesHTTPServer(t *testing.T) {
	g := newLibraryHost(t).serve(libraries+"servers/express.js", libraries+"servers/koa.js", "--pool-max-isolates", "1")
	for _, app := range []string{"/express", "/koa"} {
		expectResponse(t, g.roundTrip("GET", app+"/hello/caf%C3%A9?n=1", nil), 200, "café 1 127.0.0.1")
		expect(t, "the length of HEAD", g.roundTrip("HEAD", app+"/hello/a?n=1", nil).ContentLength, 13)
		g.answers(app+"/throws", 418, "no tea")
		g.answers(app+"/missing", 404, "")
		expect(t, "a redirect", g.roundTrip("GET", app+"/away", nil).Header.Get("Location"), "/elsewhere")

		long := `{"text":"` + strings.Repeat("é", 40000) + `"}`
		chunked := io.MultiReader(strings.NewReader(long))
		expectResponse(t, g.roundTrip("POST", app+"/echo", chunked, "Content-Type", "application/json"), 201, long)
		const formType = "application/x-www-form-urlencoded"
		form := g.roundTrip("POST", app+"/echo", strings.NewReader("a=1"), "Content-Type", formType)
		expectResponse(t, form, 201, `{"a":"1"}`)

		cookies := g.roundTrip("GET", app+"/cookies", nil, "Cookie", "given=yes")
		expectResponse(t, cookies, 200, `{"given":"yes"}`)
		expect(t, "the cookies that were set", len(cookies.Cookies()), 2)
		expectResponse(t, g.roundTrip("GET", app+"/large", nil), 200, strings.Repeat("x", 1<<20))

		events := g.roundTrip("GET", app+"/events", nil)
		line, _ := bufio.NewReader(events.Body).ReadString('\n')
		expect(t, "the first event", line, "data: first\n")
		events.Body.Close()
		for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if _, body := g.get(app + "/closed"); body != `{"closed":0}` {
				break
			}
		}
		g.answers(app+"/closed", 200, `{"closed":1}`)
	}
	expectExpressMiddlewareWorks(t, g)
	if strings.Contains(g.log(), "Uncaught") {
		t.Error("something threw")
	}
}

func expectExpressMiddlewareWorks(t *testing.T, g *runningGateway) {
	large := g.roundTrip("GET", "/express/large", nil)
	expect(t, "whether it was compressed", large.Uncompressed, true)
	expect(t, "the header of cors", large.Header.Get("Access-Control-Allow-Origin"), "*")
	expect(t, "the header of helmet", large.Header.Get("X-Content-Type-Options"), "nosniff")
	brotli := g.roundTrip("GET", "/express/large", nil, "Accept-Encoding", "gzip, deflate, br")
	expect(t, "a browser's encoding", brotli.Header.Get("Content-Encoding"), "br")

	tag := g.roundTrip("GET", "/express/hello/a", nil).Header.Get("ETag")
	expectResponse(t, g.roundTrip("GET", "/express/hello/a", nil, "If-None-Match", tag), 304, "")

	first := g.roundTrip("GET", "/express/visits", nil)
	expectResponse(t, first, 200, "1")
	session, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")
	expectResponse(t, g.roundTrip("GET", "/express/visits", nil, "Cookie", session), 200, "2")

	var upload bytes.Buffer
	parts := multipart.NewWriter(&upload)
	file, _ := parts.CreateFormFile("file", "a.bin")
	_, _ = file.Write(make([]byte, 300000))
	parts.Close()
	uploaded := g.roundTrip("POST", "/express/upload", &upload, "Content-Type", parts.FormDataContentType())
	expectResponse(t, uploaded, 200, "300000 bytes")
	g.answers("/express/logged", 200, `"/throws418"`)
}
