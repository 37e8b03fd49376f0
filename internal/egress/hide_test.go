package egress

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
)

const hiddenValue = "Tok/en+0123456789&x"

func hidden(t *testing.T, header http.Header, body io.Reader) (*http.Response, error) {
	t.Helper()
	response := &http.Response{
		Header: header, Body: io.NopCloser(body), ContentLength: -1,
		Request: &http.Request{URL: &url.URL{Host: "example.com"}},
	}
	return response, newHider([]Secret{{Placeholder: "<>", value: hiddenValue}}).hideInResponse(response)
}

func TestAnEchoIsHiddenHoweverItsBodyIsSplit(t *testing.T) {
	text := hiddenValue + hiddenValue + " Tok/en+012\n" + url.QueryEscape(hiddenValue) +
		` "Tok\/en+0123456789\u0026x" ` + strings.ToLower(hiddenValue) + " Tok"
	for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		response, _ := hidden(t, http.Header{}, split(strings.NewReader(text)))
		if err := iotest.TestReader(response.Body, []byte("<><> Tok/en+012\n<> \"<>\" <> Tok")); err != nil {
			t.Error(err)
		}
	}
}

func TestAnEchoIsHiddenAnywhereInBase64(t *testing.T) {
	for _, before := range []string{"", "a", "ab"} {
		encoded := base64.StdEncoding.EncodeToString([]byte(before + hiddenValue + "after"))
		response, _ := hidden(t, http.Header{"X-Echo": {encoded}}, http.NoBody)
		if got := response.Header.Get("X-Echo"); !strings.Contains(got, "<>") || len(got) > 16 {
			t.Errorf("after %q: %s", before, got)
		}
	}
}

func TestACompressedBodyIsSearchedOrRefused(t *testing.T) {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = io.WriteString(writer, "is "+hiddenValue)
	writer.Close()
	response, _ := hidden(t, http.Header{"Content-Encoding": {"GZIP"}, "Content-Length": {"9"}}, &compressed)
	if body, err := io.ReadAll(response.Body); string(body) != "is <>" || len(response.Header) > 0 {
		t.Errorf("got %q, %v, %v", body, response.Header, err)
	}
	for _, encodings := range [][]string{{"br"}, {"gzip", "gzip"}} {
		if _, err := hidden(t, http.Header{"Content-Encoding": encodings}, &compressed); !isBlocked(err) {
			t.Errorf("%s: %v", encodings, err)
		}
	}
}

func TestAnEventPassesBeforeItsStreamEnds(t *testing.T) {
	reader, writer := io.Pipe()
	defer writer.Close()
	go func() { _, _ = io.WriteString(writer, "data: 1\n\n") }()
	response, _ := hidden(t, http.Header{}, reader)
	event := make([]byte, 64)
	if n, err := response.Body.Read(event); string(event[:n]) != "data: 1\n\n" {
		t.Errorf("got %q, %v", event[:n], err)
	}
}

func TestAnEchoIsMaskedInAnUpgradedConnection(t *testing.T) {
	stream := struct {
		io.ReadWriter
		io.Closer
	}{ReadWriter: bytes.NewBufferString("\x81\x13" + hiddenValue)}
	response := &http.Response{StatusCode: http.StatusSwitchingProtocols, Body: stream}
	_ = newHider([]Secret{{value: hiddenValue}}).hideInResponse(response)
	if frame, _ := io.ReadAll(response.Body); string(frame) != "\x81\x13"+strings.Repeat("*", len(hiddenValue)) {
		t.Errorf("got %q", frame)
	}
}
