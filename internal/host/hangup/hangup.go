// Package hangup keeps a response that was cut short from passing as whole. When a call is cancelled, its TLS
// connection says goodbye before it closes, and a server may answer that by ending its response in good order.
package hangup

import (
	"context"
	"io"
	"net/http"
)

// Transport counts nothing that arrives after its call was cancelled, and gives the cause instead.
type Transport struct{ Next http.RoundTripper }

// RoundTrip passes the request to Next.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if cause := context.Cause(request.Context()); cause != nil {
		response.Body.Close()
		return nil, cause
	}
	if response.StatusCode != http.StatusSwitchingProtocols { // a proxy also writes to that body
		response.Body = body{response.Body, request.Context()}
	}
	return response, nil
}

type body struct {
	io.ReadCloser
	call context.Context
}

func (b body) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if cause := context.Cause(b.call); cause != nil {
		return 0, cause
	}
	return n, err
}
