package router

import (
	"context"
	"io"
	"net/http"
)

// waryTransport counts nothing that arrives after its call was cancelled. A TLS connection says goodbye before it
// closes, and a node may answer that by ending its response as if it were whole.
type waryTransport struct{ next http.RoundTripper }

func (t waryTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if err := request.Context().Err(); err != nil {
		response.Body.Close()
		return nil, err
	}
	if response.StatusCode != http.StatusSwitchingProtocols { // the proxy also writes to that body
		response.Body = waryBody{response.Body, request.Context()}
	}
	return response, nil
}

type waryBody struct {
	io.ReadCloser
	call context.Context
}

func (b waryBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if cancelled := b.call.Err(); cancelled != nil {
		return 0, cancelled
	}
	return n, err
}
