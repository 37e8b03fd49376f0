package netservice

import (
	"context"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/host/hangup"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

// FetchWithin is the fetch service for a task that has no wall clock. A call fails once it has waited for so long
// for the head of its response, or for the next piece of the body.
func FetchWithin(guard *egress.Guard, silence time.Duration) jshost.Service {
	admit := func(call *jshost.Call, url string) error { return countCall(guard, call, "fetch", url) }
	return exchanges(impatientTransport{guard, silence}, admit)
}

type impatientTransport struct {
	next    http.RoundTripper
	silence time.Duration
}

func (t impatientTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(t.silence, func() { cancel(os.ErrDeadlineExceeded) })
	response, err := hangup.Transport{Next: t.next}.RoundTrip(request.WithContext(ctx))
	timer.Stop()
	if err != nil {
		cancel(err)
		return nil, context.Cause(ctx)
	}
	response.Body = impatientBody{response.Body, timer, t.silence}
	return response, nil
}

// impatientBody counts only the time that it waits for the server, and not for its reader.
type impatientBody struct {
	io.ReadCloser
	timer   *time.Timer
	silence time.Duration
}

func (b impatientBody) Read(into []byte) (int, error) {
	b.timer.Reset(b.silence)
	defer b.timer.Stop()
	return b.ReadCloser.Read(into)
}
