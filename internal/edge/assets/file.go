// Package assets answers requests for a function's static files, with no isolate and no HTTP library.
// A File is one of them, and a Site is a folder of them that is served as Cloudflare Workers serve theirs.
package assets

import (
	"crypto/sha256"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
)

// Request is what matters of a request for an asset.
type Request struct {
	Method string
	Host   string
	// Prefix is the part of the client's path that named the function. Path is the rest, still escaped.
	Prefix, Path string
	Query        string // with its "?", if there is one
	// Header returns the first value of a header, whose name is in lower case.
	Header func(name string) string
}

// Response is a whole answer. The body must not be changed, and is there for HEAD too.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// File is a static file. What it takes to serve it is worked out once, when it is first asked for.
type File struct {
	content     []byte
	contentType func() string
	digest      func() string
	compressed  map[string]func() []byte // by coding
}

// NewFile returns a file whose name gives its type.
func NewFile(name string, content []byte) *File {
	return &File{
		content:     content,
		contentType: sync.OnceValue(func() string { return typeOf(name, content) }),
		digest:      sync.OnceValue(func() string { return fmt.Sprintf("%.12x", sha256.Sum256(content)) }),
		compressed:  compressors(content),
	}
}

func typeOf(name string, content []byte) string {
	if known := mime.TypeByExtension(path.Ext(name)); known != "" {
		return known
	}
	return http.DetectContentType(content)
}

// Answer serves the file, or the part of it that is asked for, or says that the client has it already.
func (f *File) Answer(request Request) Response {
	response := f.whole(request)
	tag := response.Header.Get("Etag")
	if strings.Contains(request.Header("if-none-match"), tag) {
		response.Status = http.StatusNotModified
		response.Body = nil
		response.Header.Del("Content-Type")
		response.Header.Del("Content-Encoding")
		return response
	}
	response.Header.Set("Accept-Ranges", "bytes")
	unchanged := request.Header("if-range")
	if unchanged != "" && unchanged != tag {
		return response
	}
	// A range that makes no sense, or several, get the whole file, as RFC 9110 allows.
	if first, last, ok := parseRange(request.Header("range"), len(f.content)); ok {
		response.Status = http.StatusPartialContent
		response.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, last, len(f.content)))
		response.Body = f.content[first : last+1]
	}
	return response
}

// parseRange reads "bytes=0-9", "bytes=10-" or, for the last ten, "bytes=-10". net/http keeps its parser to itself.
func parseRange(header string, size int) (first, last int, ok bool) {
	bounds, isBytes := strings.CutPrefix(header, "bytes=")
	from, to, isRange := strings.Cut(bounds, "-")
	first, fromErr := strconv.Atoi(from)
	last, toErr := strconv.Atoi(to)
	switch {
	case !isBytes || !isRange:
		return 0, 0, false
	case from == "" && toErr == nil && last > 0:
		first = max(size-last, 0)
		last = size
	case to == "" && fromErr == nil:
		last = size
	case fromErr != nil || toErr != nil:
		return 0, 0, false
	}
	last = min(last, size-1)
	return first, last, first <= last
}

// whole returns all of the file, compressed if that helps and the client asks for no range of it.
func (f *File) whole(request Request) Response {
	header := http.Header{}
	header.Set("Content-Type", f.contentType())
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Etag", `"`+f.digest()+`"`)
	response := Response{Status: http.StatusOK, Header: header, Body: f.content}
	if !worthCompressing(f.contentType(), len(f.content)) {
		return response
	}
	header.Set("Vary", "Accept-Encoding")
	coding := chooseCoding(request.Header("accept-encoding"))
	if coding == "" || request.Header("range") != "" {
		return response
	}
	if compressed := f.compressed[coding](); len(compressed) < len(f.content) {
		header.Set("Content-Encoding", coding)
		header.Set("Etag", `"`+f.digest()+"-"+coding+`"`)
		response.Body = compressed
	}
	return response
}
