package assets

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// A part of a file is the one that net/http would send, and a coding is one that the client names.
func FuzzRangeAndCoding(f *testing.F) {
	for _, seed := range []string{"bytes=0-9", "bytes=10-", "bytes=-10", "bytes=1--2", "gzip;q=0.5, *;q=0"} {
		f.Add(seed, uint8(20))
	}
	f.Fuzz(func(t *testing.T, header string, size uint8) {
		coding := chooseCoding(header)
		if !strings.Contains(strings.ToLower(header), coding) && !strings.Contains(header, "*") {
			t.Errorf("%q gets %q", header, coding)
		}
		first, last, ok := parseRange(header, int(size))
		if !ok {
			return
		}
		content := make([]byte, size)
		for i := range content {
			content[i] = byte(i)
		}
		want := httptest.NewRecorder()
		request := &http.Request{Header: http.Header{"Range": {header}}}
		http.ServeContent(want, request, "", time.Time{}, bytes.NewReader(content))
		if want.Code != http.StatusPartialContent || !bytes.Equal(content[first:last+1], want.Body.Bytes()) {
			t.Errorf("%q of %d is %d-%d, not %q", header, size, first, last, want.Header().Get("Content-Range"))
		}
	})
}
