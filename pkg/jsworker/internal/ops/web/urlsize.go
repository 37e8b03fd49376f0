//go:build v8

package web

import (
	"strings"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const (
	maxURL = 16 << 20
	// Converting an international host takes time that grows with the square of its length.
	maxHost = 8 << 10
)

func checkURLSize(texts ...string) error {
	for _, text := range texts {
		if len(text) > maxURL {
			return op.Errorf("TypeError", "Invalid URL: it is over the limit of %d MiB", maxURL>>20)
		}
		if len(text) > maxHost && hasLongHost(text) {
			return op.Errorf("TypeError", "Invalid URL: its host is over the limit of %d KiB", maxHost>>10)
		}
	}
	return nil
}

// hasLongHost looks where the URL parser would find a host to convert.
func hasLongHost(text string) bool {
	if end := strings.IndexAny(text, "?#"); end >= 0 {
		text = text[:end]
	}
	text = strings.NewReplacer(
		"\t",
		"",
		"\n",
		"",
		"\r",
		"",
		`\`,
		"/",
	).Replace(
		strings.TrimLeftFunc(text, func(r rune) bool { return r <= ' ' }),
	)
	scheme, rest, _ := strings.Cut(text, ":")
	switch strings.ToLower(scheme) {
	case "http", "https", "ws", "wss", "ftp", "file":
		text = rest
	default:
		if !strings.HasPrefix(text, "//") {
			return false // a path, or a scheme whose host is left as it is
		}
	}
	host, _, _ := strings.Cut(strings.TrimLeft(text, "/"), "/")
	return len(host) > maxHost
}
