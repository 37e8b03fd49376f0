package gateway

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
)

var (
	// What the URL standard leaves as it is in a path.
	pathChars = alphanumericAnd("!$%&'()*+,-./:;=@[]_|~")
	hostChars = alphanumericAnd("-._~:[]")
)

// splitTarget returns a request target's path as the URL standard spells it, and its query with
// the "?". A function's own parser then finds the very path that the request was routed by.
func splitTarget(target []byte) (path string, query []byte, ok bool) {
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
		target, query = target[:mark], target[mark:]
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

func appendQuery(out, query []byte) []byte {
	for _, b := range query {
		if b <= ' ' || b > '~' {
			out = fmt.Appendf(out, "%%%02X", b)
		} else {
			out = append(out, b)
		}
	}
	return out
}

const correlationHeader = "correlation-id"

// requestID is a W3C trace id, in hex.
type requestID [32]byte

func newRequestID() (id requestID) {
	var random [16]byte
	binary.LittleEndian.PutUint64(random[:], rand.Uint64())
	binary.LittleEndian.PutUint64(random[8:], rand.Uint64())
	// With these bits it is a version 4 UUID as well.
	random[6], random[8] = random[6]&0x0f|0x40, random[8]&0x3f|0x80
	hex.Encode(id[:], random[:])
	return id
}

// traceID reads the id in a traceparent header, if that is well formed.
func traceID(parent []byte) (id requestID, ok bool) {
	if len(parent) < 55 || parent[2] != '-' || parent[35] != '-' || parent[52] != '-' {
		return id, false
	}
	digits := parent[3:35]
	return requestID(digits), len(bytes.Trim(digits, "0123456789abcdef")) == 0 && len(bytes.Trim(digits, "0")) > 0
}

func (id requestID) String() string { return string(id[:]) }

func (id requestID) uuid() string {
	return fmt.Sprintf("%s-%s-%s-%s-%s", id[:8], id[8:12], id[12:16], id[16:20], id[20:])
}
