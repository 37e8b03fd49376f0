package netservice

import (
	"context"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

// FetchWithin is the fetch service for a task that has no wall clock. A call fails once it has waited for so long
// for the head of its response, or for the next piece of the body.
func FetchWithin(guard *egress.Guard, silence time.Duration) jshost.Service {
	admit := func(call *jshost.Call, url string) error { return countCall(guard, call, "fetch", url) }
	return exchanges(impatientTransport{guard, silence}, admit)
}

// impatientTransport hangs up on a server that is silent. A TLS connection says goodbye before it closes, and a server
// may answer that by ending its response as if it were whole. So nothing counts that arrives after the hang-up.
type impatientTransport struct {
	next    http.RoundTripper
	silence time.Duration
}

func (t impatientTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	timer := time.AfterFunc(t.silence, func() { cancel(os.ErrDeadlineExceeded) })
	response, err := t.next.RoundTrip(request.WithContext(ctx))
	timer.Stop()
	if err != nil {
		cancel(err)
		return nil, context.Cause(ctx)
	}
	if cause := context.Cause(ctx); cause != nil {
		response.Body.Close()
		return nil, cause
	}
	response.Body = impatientBody{response.Body, ctx, timer, t.silence}
	return response, nil
}

// impatientBody counts only the time that it waits for the server, and not for its reader.
type impatientBody struct {
	io.ReadCloser
	call    context.Context
	timer   *time.Timer
	silence time.Duration
}

func (b impatientBody) Read(into []byte) (int, error) {
	b.timer.Reset(b.silence)
	n, err := b.ReadCloser.Read(into)
	b.timer.Stop()
	if cause := context.Cause(b.call); cause != nil {
		return 0, cause
	}
	return n, err
}
