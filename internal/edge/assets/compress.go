package assets

import (
	"bytes"
	"compress/gzip"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
)

const (
	// Less than this fits in one packet anyway.
	minCompressedBytes = 1 << 10
	// Higher levels take ten times as long, and the first client waits for that.
	brotliLevel = 5
)

// compressing lets one file be compressed at a time. That is the gateway's work, which no function's cgroup limits.
var compressing sync.Mutex

func compressors(content []byte) map[string]func() []byte {
	once := func(newWriter func(io.Writer) io.WriteCloser) func() []byte {
		return sync.OnceValue(func() []byte {
			compressing.Lock()
			defer compressing.Unlock()
			var out bytes.Buffer
			writer := newWriter(&out)
			_, _ = writer.Write(content) // a buffer takes all
			_ = writer.Close()
			return bytes.Clone(out.Bytes())
		})
	}
	return map[string]func() []byte{
		"br":   once(func(to io.Writer) io.WriteCloser { return brotli.NewWriterLevel(to, brotliLevel) }),
		"gzip": once(func(to io.Writer) io.WriteCloser { return gzip.NewWriter(to) }),
	}
}

// worthCompressing leaves out formats that are compressed already, as most images, videos and archives are.
func worthCompressing(contentType string, size int) bool {
	if size < minCompressedBytes {
		return false
	}
	kind, _, _ := strings.Cut(contentType, ";")
	for _, ending := range []string{"json", "xml", "javascript", "wasm", "ttf", "otf", "icon"} {
		if strings.HasSuffix(kind, ending) {
			return true
		}
	}
	return strings.HasPrefix(kind, "text/")
}

// chooseCoding picks from an Accept-Encoding header, by the client's weights and then by size. Empty means none.
func chooseCoding(accepted string) string {
	weights := map[string]float64{}
	for item := range strings.SplitSeq(strings.ToLower(accepted), ",") {
		coding, parameter, _ := strings.Cut(item, ";")
		weight := 1.0
		if text, given := strings.CutPrefix(strings.TrimSpace(parameter), "q="); given {
			weight, _ = strconv.ParseFloat(text, 64) // nonsense is 0, which refuses
		}
		weights[strings.TrimSpace(coding)] = weight
	}
	best := ""
	bestWeight := 0.0
	for _, coding := range []string{"br", "gzip"} {
		weight, named := weights[coding]
		if !named {
			weight = weights["*"]
		}
		if weight > bestWeight {
			best = coding
			bestWeight = weight
		}
	}
	return best
}
