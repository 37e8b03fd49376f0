package assets

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// RoundTrip answers the function's own call of env.ASSETS.fetch. Only the URL's path picks the file.
func (s *Site) RoundTrip(asked *http.Request) (*http.Response, error) {
	target := asked.URL.RequestURI()
	path, _, _ := strings.Cut(target, "?")
	request := Request{Method: asked.Method, Host: asked.URL.Host, Path: path, Query: target[len(path):]}
	// The function reads the file as it is, whatever its client accepts.
	asked.Header.Del("Accept-Encoding")
	request.Header = asked.Header.Get
	response := s.Answer(request)
	if response.Status != http.StatusNotModified {
		response.Header.Set("Content-Length", strconv.Itoa(len(response.Body)))
	}
	return &http.Response{
		Status:     strconv.Itoa(response.Status) + " " + http.StatusText(response.Status),
		StatusCode: response.Status,
		Header:     response.Header,
		Body:       io.NopCloser(bytes.NewReader(response.Body)),
	}, nil
}
