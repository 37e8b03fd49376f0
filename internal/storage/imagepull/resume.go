package imagepull

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	// maxTries is how many requests in a row may end at the same byte of a blob.
	maxTries = 5
	// firstPause doubles with each of them.
	firstPause = 250 * time.Millisecond
)

// errResumeRefused usually means that the token or the signed address of a long download has run out.
var errResumeRefused = errors.New("the registry refused the rest of the download")

// resumingTransport continues a blob whose connection breaks. The registry
// client retries a request, but not its body. It still verifies the whole blob.
type resumingTransport struct{ http.RoundTripper }

func (t resumingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK || !isBlobDownload(request) {
		return response, err
	}
	response.Body = &resumingBody{
		ReadCloser: response.Body, transport: t.RoundTripper, request: request, size: response.ContentLength,
	}
	return response, nil
}

// isBlobDownload looks behind redirects, as registries keep their blobs on other hosts.
func isBlobDownload(request *http.Request) bool {
	for request.Response != nil && request.Response.Request != nil {
		request = request.Response.Request
	}
	return request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/blobs/sha")
}

type resumingBody struct {
	io.ReadCloser
	transport http.RoundTripper
	request   *http.Request
	size      int64 // -1 if the registry does not say
	offset    int64
	failures  int // since the last new byte
}

func (b *resumingBody) Read(p []byte) (int, error) {
	for {
		n, err := b.ReadCloser.Read(p)
		if n > 0 {
			b.offset += int64(n)
			b.failures = 0
		}
		if err == nil || errors.Is(err, io.EOF) {
			return n, err
		}
		if n > 0 {
			return n, nil // the next read fails again, and resumes
		}
		if err := b.resume(err); err != nil {
			return 0, err
		}
	}
}

// resume replaces the broken body with one that starts at the offset.
func (b *resumingBody) resume(cause error) error {
	b.Close()
	for b.failures++; b.failures < maxTries; b.failures++ {
		select {
		case <-time.After(firstPause << (b.failures - 1)):
		case <-b.request.Context().Done():
			return cause
		}
		cause = b.requestRest()
		if cause == nil || errors.Is(cause, errResumeRefused) {
			return cause
		}
	}
	return fmt.Errorf("%d tries got no further than byte %d: %w", maxTries, b.offset, cause)
}

func (b *resumingBody) requestRest() error {
	wanted := fmt.Sprintf("bytes=%d-", b.offset)
	if b.size > 0 {
		wanted += fmt.Sprint(b.size - 1)
	}
	request := b.request.Clone(b.request.Context())
	request.Header.Set("Range", wanted)
	response, err := b.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	if err := skipTo(b.offset, response); err != nil {
		response.Body.Close()
		return err
	}
	b.ReadCloser = response.Body
	return nil
}

// skipTo checks the answer to a request for a range, and leaves its body at offset.
func skipTo(offset int64, response *http.Response) error {
	startsAtOffset := strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset))
	switch status := response.StatusCode; {
	case status == http.StatusPartialContent && startsAtOffset:
		return nil
	case status == http.StatusOK: // a registry need not support ranges
		_, err := io.CopyN(io.Discard, response.Body, offset)
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		return fmt.Errorf("the registry answered with status %d", status)
	default:
		return fmt.Errorf("%w, with status %d", errResumeRefused, status)
	}
}
