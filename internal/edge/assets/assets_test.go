package assets

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
)

func get(path string, headers ...string) Request {
	header := http.Header{}
	for i := 0; i < len(headers); i += 2 {
		header.Set(headers[i], headers[i+1])
	}
	path, query, hasQuery := strings.Cut(path, "?")
	if hasQuery {
		query = "?" + query
	}
	return Request{Method: "GET", Host: "shop.test:8080", Path: path, Query: query, Header: header.Get}
}

// newSite makes a site in which each file holds its own name, but for those given as "name=content".
func newSite(t *testing.T, settings manifest.Assets, files ...string) *Site {
	t.Helper()
	contents := map[string][]byte{}
	for _, file := range files {
		name, content, hasContent := strings.Cut(file, "=")
		if !hasContent {
			content = name
		}
		contents[name] = []byte(content)
	}
	site, err := NewSite(&settings, contents)
	if err != nil {
		t.Fatal(err)
	}
	return site
}

func expectAnswers(t *testing.T, site *Site, answers map[string]string) {
	t.Helper()
	for path, want := range answers {
		got := "function"
		if site.Takes(get(path)) {
			response := site.Answer(get(path))
			got = fmt.Sprint(response.Status, " ", response.Header.Get("Location"), string(response.Body))
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

var usual = manifest.Assets{HTML: manifest.HTMLAutoSlash, NotFound: manifest.NotFoundNone}

func TestEachPageHasOneAddress(t *testing.T) {
	for handling, answers := range map[string]map[string]string{
		manifest.HTMLAutoSlash: {
			"/": "200 index.html", "/index.html": "307 /", "/a": "200 a.html", "/a/": "307 /a",
			"/a.html?x=1":   "307 /a?x=1",
			"/a/index.html": "307 /a", "/b/": "200 b/index.html", "/b": "307 /b/", "/b.html": "307 /b/",
			"/b/index": "307 /b/", "//b": "307 /b/", "/c%20d.txt": "200 c d.txt", "/c%20d.txt/": "function",
			"/x": "function",
		},
		manifest.HTMLForceSlash: {"/": "200 index.html", "/a": "307 /a/", "/a/": "200 a.html", "/b": "307 /b/"},
		manifest.HTMLDropSlash:  {"/": "200 index.html", "/a/": "307 /a", "/b/": "307 /b", "/b": "200 b/index.html"},
		manifest.HTMLNone:       {"/": "function", "/a": "function", "/a.html": "200 a.html"},
	} {
		settings := manifest.Assets{HTML: handling, NotFound: manifest.NotFoundNone}
		expectAnswers(t, newSite(t, settings, "index.html", "a.html", "b/index.html", "c d.txt"), answers)
	}
}

func TestTwoPagesWithOneAddressAreBothServed(t *testing.T) {
	settings := manifest.Assets{HTML: manifest.HTMLDropSlash, NotFound: manifest.NotFoundNone}
	expectAnswers(t, newSite(t, settings, "a.html", "a/index.html"),
		map[string]string{"/a": "200 a.html", "/a/": "307 /a/index.html", "/a/index.html": "200 a/index.html"})
}

func TestNoSpellingOfAGuardedPathGetsPastTheFunction(t *testing.T) {
	settings := usual
	settings.FunctionFirst = []string{"/admin/*", "!/admin/logo.png"}
	expectAnswers(t, newSite(t, settings, "admin/index.html", "admin/key.txt", "admin/logo.png"), map[string]string{
		"/admin/key.txt": "function", "/%61dmin/key.txt": "function", "//admin//key.txt": "function",
		"/admin%2Fkey.txt": "function", "/x%2F..%2Fadmin/key.txt": "function",
		"/admin/logo.png%2F..%2Fkey.txt": "function",
		"/admin":                         "307 /admin/", "/admin.html": "307 /admin/",
		"/admin/logo.png": "200 admin/logo.png",
	})
}

func TestAMissingPageIsForNavigationsOrForPathsOutsideTheFunctions(t *testing.T) {
	settings := manifest.Assets{HTML: manifest.HTMLAutoSlash, NotFound: manifest.NotFoundSinglePage}
	site := newSite(t, settings, "index.html")
	if site.Takes(get("/api")) || !site.Takes(get("/cart", "sec-fetch-mode", "navigate")) {
		t.Error("only the navigation is the site's")
	}
	settings.FunctionFirst = []string{"/api/*"}
	expectAnswers(t, newSite(t, settings, "index.html"),
		map[string]string{"/cart": "200 index.html", "/api/a": "function"})
	settings.NotFound = manifest.NotFoundPage
	expectAnswers(t, newSite(t, settings, "404.html", "de/404.html"),
		map[string]string{"/a/b": "404 404.html", "/de/a/b": "404 de/404.html"})
}

func TestRedirectsApplyInOrderAndStayOnTheSite(t *testing.T) {
	rules := "\ufeff# moved\r\n/old /new 301\r\n/old /never\r\n/blog/* /posts/:splat#top\r\n/go/* /:splat\r\n" +
		"/u/:name/home https://users.test/:name?from=shop 308 # theirs\r\n/app/* /a 200\r\n"
	site := newSite(t, usual, "a.html", "_redirects="+rules)
	expectAnswers(t, site, map[string]string{
		"/old": "301 /new", "/blog/a%20b/c?x=1": "302 /posts/a%20b/c?x=1#top", "/app/x": "200 a.html",
		"/u/ada/home?x=1": "308 https://users.test/ada?from=shop", "/go//other.test": "302 /other.test",
		"/go/%5Cother.test": "302 /%5Cother.test", "/go/a%0D%0Ab": "302 /a%0D%0Ab", "/_redirects": "function",
	})
	beneath := get("/old")
	beneath.Prefix = "/shop"
	if to := site.Answer(beneath).Header.Get("Location"); to != "/shop/new" {
		t.Errorf("beneath the function's name it leads to %s", to)
	}
}

func TestAFallbackToTheIndexLeavesFilesAlone(t *testing.T) {
	rules := "/* /404.html 404\r/old /app.js\t# moved\r/help /index.html?page=help 200\r/* /index.html 200"
	expectAnswers(t, newSite(t, usual, "index.html", "app.js", "_redirects="+rules), map[string]string{
		"/app.js": "200 app.js", "/a/b": "200 index.html", "/old": "302 /app.js", "/help": "200 index.html",
	})
}

func TestARewriteStaysInItsFolder(t *testing.T) {
	guarded := usual
	guarded.FunctionFirst = []string{"/private/*"}
	site := newSite(t, guarded, "private/a.txt", "v/1/a.txt", "_redirects=/v* /v/:splat 200")
	expectAnswers(t, site, map[string]string{"/v1/a.txt": "200 v/1/a.txt", "/v../private/a.txt": "function"})
}

func TestHeaderRulesReplaceOursAndAddToEachOther(t *testing.T) {
	site := newSite(t, usual, "app/a.js", "app/fixed/b.js", `_headers=
		/app/*
		  Cache-Control: no-cache
		  X-Tag: app
		/app/fixed/:file
		  ! Cache-Control
		  cache-control: immutable
		  X-Tag: :file
		https://:subDomain.Test/*
		  X-Host: :subDomain
		https://other.example/*
		  X-Host: never`)
	for path, want := range map[string]string{
		"/app/a.js": "[no-cache] [app] [shop]", "/app/fixed/b.js": "[immutable] [app b.js] [shop]",
	} {
		header := site.Answer(get(path)).Header
		if got := fmt.Sprint(header["Cache-Control"], header["X-Tag"], header["X-Host"]); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestABadRuleIsRefusedWithItsLine(t *testing.T) {
	for want, contents := range map[string]map[string][]byte{
		"_headers:1: expected a path":           {HeadersFile: []byte("X-A: b")},
		`_headers:2: expected a path, "Name`:    {HeadersFile: []byte("/a\n  no colon")},
		"_headers:2: the header Content-Length": {HeadersFile: []byte("/a\n  content-length: 1")},
		"_redirects:1: the status is":           {RedirectsFile: []byte("/a /b 404")},
		"_redirects:1: with status 200":         {RedirectsFile: []byte("/a https://other.test/ 200")},
		"_redirects:201: the limit is 200":      {RedirectsFile: bytes.Repeat([]byte("/a/* /b\n"), 201)},
		"_redirects:5001: the limit is 5000":    {RedirectsFile: bytes.Repeat([]byte("/a /b\n"), 5001)},
	} {
		if _, err := NewSite(&usual, contents); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTextIsCompressedForClientsThatAcceptIt(t *testing.T) {
	text := bytes.Repeat([]byte("body { color: teal }\n"), 200)
	file := NewFile("a.css", text)
	tags := map[string]string{}
	for accepted, want := range map[string]string{
		"": "", "gzip, deflate, BR": "br", "gzip": "gzip", "br;q=0.5, gzip": "gzip", "br;q=0, *": "gzip", "zstd": "",
	} {
		response := file.Answer(get("/a.css", "accept-encoding", accepted))
		var body io.Reader = bytes.NewReader(response.Body)
		switch want {
		case "br":
			body = brotli.NewReader(body)
		case "gzip":
			body, _ = gzip.NewReader(body)
		}
		coding := response.Header.Get("Content-Encoding")
		if coding != want || response.Header.Get("Vary") != "Accept-Encoding" {
			t.Fatalf("%q: %v", accepted, response.Header)
		}
		if decoded, _ := io.ReadAll(body); !bytes.Equal(decoded, text) {
			t.Errorf("%q: the body differs", accepted)
		}
		tag := response.Header.Get("Etag")
		tags[tag] = coding
		if again := file.Answer(get("/a.css", "accept-encoding", accepted, "if-none-match", tag)); again.Status != 304 {
			t.Errorf("%q: asking again gives %d", accepted, again.Status)
		}
	}
	if len(tags) != 3 {
		t.Errorf("each coding needs a tag of its own: %v", tags)
	}
	part := file.Answer(get("/a.css", "accept-encoding", "br", "range", "bytes=0-3"))
	image := NewFile("a.png", text).Answer(get("/a.png", "accept-encoding", "br"))
	if string(part.Body) != "body" || !bytes.Equal(image.Body, text) {
		t.Error("a range and an image are sent as they are")
	}
}

func TestARangeGetsItsBytesAndNonsenseTheWholeFile(t *testing.T) {
	file := NewFile("a.txt", []byte("0123"))
	for asked, want := range map[string]string{
		"bytes=1-2": "206 12", "bytes=2-": "206 23", "bytes=-1": "206 3", "bytes=-9": "206 0123", "bytes=3-9": "206 3",
		"bytes=4-": "200 0123", "bytes=2-1": "200 0123", "bytes=-0": "200 0123", "bytes=--1": "200 0123",
		"bytes=0-0,2-2": "200 0123", "bytes=-": "200 0123", "lines=0-1": "200 0123",
	} {
		response := file.Answer(get("/a.txt", "range", asked))
		if got := fmt.Sprint(response.Status, " ", string(response.Body)); got != want {
			t.Errorf("%s: got %s, want %s", asked, got, want)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add("/a/:b/*\n  X: :b", "/a/* /b/:splat 301", "/a/b/c")
	f.Fuzz(func(t *testing.T, headers, redirects, path string) {
		site, err := NewSite(&usual, map[string][]byte{
			HeadersFile: []byte(headers), RedirectsFile: []byte(redirects), "a/index.html": nil,
		})
		if err != nil {
			return
		}
		for _, values := range site.Answer(Request{Method: "GET", Path: path, Header: http.Header{}.Get}).Header {
			if strings.ContainsAny(strings.Join(values, ""), "\r\n") {
				t.Errorf("a header has a line break: %q", values)
			}
		}
	})
}
