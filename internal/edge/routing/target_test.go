package routing

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func FuzzSplitTarget(f *testing.F) {
	for _, target := range []string{"/a/b?c#d", "/a/%2e%2E/b/.", `/a\..\é`, "http://h?x", "*"} {
		f.Add([]byte(target))
	}
	f.Fuzz(func(t *testing.T, target []byte) {
		path, query, ok := SplitTarget(target)
		if !ok {
			return
		}
		segments := strings.Split(strings.ReplaceAll(strings.ToLower(path), "%2e", "."), "/")
		if path[0] != '/' || !pathChars.holds([]byte(path)) || slices.Contains(segments, "..") ||
			slices.Contains(segments, ".") {
			t.Fatalf("%q gave the path %q", target, path)
		}
		again, _, _ := SplitTarget([]byte(path))
		if again != path || bytes.ContainsAny(query, "\r\n #") {
			t.Fatalf("%q gave %q, then %q, and the query %q", target, path, again, query)
		}
	})
}
