package routing

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

var (
	// What the URL standard leaves as it is in a path.
	pathChars = alphanumericAnd("!$%&'()*+,-./:;=@[]_|~")
	hostChars = alphanumericAnd("-._~:[]")
)

// SplitTarget returns a request target's path as the URL standard spells it, and its query with
// the "?". A function's own parser then finds the very path that the request was routed by.
func SplitTarget(target []byte) (path string, query []byte, ok bool) {
	if len(target) > 0 && target[0] != '/' { // the absolute form, whose host has become the Host header
		_, authority, absolute := bytes.Cut(target, []byte("://"))
		if !absolute {
			return "", nil, false
		}
		target = nil
		if end := bytes.IndexAny(authority, "/?#"); end >= 0 {
			target = authority[end:]
		}
	}
	target, _, _ = bytes.Cut(target, []byte{'#'})
	if mark := bytes.IndexByte(target, '?'); mark >= 0 {
		query = escapeQuery(target[mark:])
		target = target[:mark]
	}
	path = string(target)
	if path == "" || !pathChars.holds(target) || strings.Contains(path, "/.") || strings.Contains(path, "/%2") {
		path = normalizePath(path)
	}
	return path, query, true
}

func normalizePath(path string) string {
	var kept []string
	segments := strings.Split(strings.TrimPrefix(strings.ReplaceAll(path, `\`, "/"), "/"), "/")
	for i, segment := range segments {
		dots := strings.ReplaceAll(strings.ToLower(segment), "%2e", ".")
		if dots != "." && dots != ".." {
			kept = append(kept, segment)
			continue
		}
		if dots == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	out := []byte{'/'}
	for _, b := range []byte(strings.Join(kept, "/")) {
		if pathChars[b] {
			out = append(out, b)
		} else {
			out = fmt.Appendf(out, "%%%02X", b)
		}
	}
	return string(out)
}

// escapeQuery escapes what is not printable ASCII. A query that has none of that is not copied.
func escapeQuery(query []byte) []byte {
	if !slices.ContainsFunc(query, isUnprintable) {
		return query
	}
	var out []byte
	for _, b := range query {
		if isUnprintable(b) {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return out
}

func isUnprintable(b byte) bool { return b <= ' ' || b > '~' }

// ValidHost says whether a Host header can be part of a URL.
func ValidHost(host []byte) bool { return hostChars.holds(host) }

// charset is a set of bytes.
type charset [256]bool

func alphanumericAnd(marks string) *charset {
	var set charset
	for _, b := range []byte("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" + marks) {
		set[b] = true
	}
	return &set
}

func (set *charset) holds(text []byte) bool {
	for _, b := range text {
		if !set[b] {
			return false
		}
	}
	return true
}
