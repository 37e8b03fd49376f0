package netservice

import (
	"bufio"
	"bytes"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// requestLine returns what Go would send for a URL, up to the end of the Host header.
func requestLine(href string) (string, error) {
	target, err := parseTarget(href, "http")
	if err != nil {
		return "", err
	}
	var sent bytes.Buffer
	err = (&http.Request{Method: http.MethodGet, URL: target}).Write(&sent)
	head, _, _ := strings.Cut(sent.String(), "\r\nUser-Agent")
	return head, err
}

func TestATargetIsSentAsTheURLParserWroteIt(t *testing.T) {
	for _, path := range []string{"/", "/?", "/100%", "/a|b[c]%2F;d?e=%zz&f?", "//two/%2F?q"} {
		want := "GET " + path + " HTTP/1.1\r\nHost: [2001:db8::1]:81"
		got, err := requestLine("http://[2001:db8::1]:81" + path)
		if got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestATargetThatNoURLParserWroteIsRefused(t *testing.T) {
	for _, href := range []string{
		"",
		"file:///etc/passwd",
		"http:///",
		"http://me@a.test/",
		"http://a.test?q/",
		"http://a.test/ HTTP/1.1",
		"http://a.test/\r\nX: y",
		"http://é.test/",
	} {
		if got, err := requestLine(href); err == nil {
			t.Errorf("%q is sent as %q", href, got)
		}
	}
}

func TestHeaderBytesSurviveBothWays(t *testing.T) {
	list := headerList{"set-cookie", "a=1, b", "set-cookie", "c=\u0080\u00ff"}
	header := list.toHeader()
	if got := header["Set-Cookie"]; !slices.Equal(got, []string{"a=1, b", "c=\x80\xff"}) {
		t.Errorf("sent %q", got)
	}
	if got := toHeaderList(header); !slices.Equal(got, list) {
		t.Errorf("received %q", got)
	}
}

// Whatever a worker asks for, the server gets one request with no more headers than the host's own.
func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"http://a.test/b?c", "http://a.test//%2F", "http://[::1]:1/%", "http://a.test/\r\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, href string) {
		head, err := requestLine(href)
		if err != nil {
			return
		}
		lines := bufio.NewScanner(strings.NewReader(head))
		if !lines.Scan() || len(strings.Fields(lines.Text())) != 3 || !strings.HasPrefix(head, "GET /") ||
			strings.Count(head, "\n") != 1 {
			t.Errorf("%q is sent as %q", href, head)
		}
	})
}
