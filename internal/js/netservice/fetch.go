package netservice

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

// fetchRequest opens a call. The body follows in messages, unless its length is 0.
type fetchRequest struct {
	Method  string     `json:"method"`
	URL     string     `json:"url"`
	Headers headerList `json:"headers"`
	Length  int64      `json:"length"` // -1 for a stream
}

// fetchResponse is the first message back. The body follows.
type fetchResponse struct {
	Status     int        `json:"status"`
	StatusText string     `json:"statusText"`
	Headers    headerList `json:"headers"`
}

var pieces = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// fetchService makes one HTTP exchange. The prelude follows redirects and decodes bodies.
func fetchService(guard *egress.Guard) jshost.Service {
	return exchanges(guard, func(call *jshost.Call, url string) error { return countCall(guard, call, "fetch", url) })
}

// Binding is a service that the prelude calls as it does fetch, and that the host answers without the network.
func Binding(answer http.RoundTripper) jshost.Service {
	return exchanges(answer, func(*jshost.Call, string) error { return nil })
}

func exchanges(transport http.RoundTripper, admit func(call *jshost.Call, url string) error) jshost.Service {
	return func(ctx context.Context, call *jshost.Call) error {
		call.LimitMessages(pieceSize)
		var asked fetchRequest
		if err := json.Unmarshal(call.Header, &asked); err != nil {
			return err
		}
		if err := admit(call, asked.URL); err != nil {
			return err
		}
		request, err := asked.build(ctx, call)
		if err != nil {
			return err
		}
		response, err := transport.RoundTrip(request)
		if err == nil {
			defer response.Body.Close()
			err = relayResponse(call, response)
		}
		if err != nil {
			return httpFailure("fetch", request.URL, err)
		}
		return nil
	}
}

func (r fetchRequest) build(ctx context.Context, call *jshost.Call) (*http.Request, error) {
	target, err := parseTarget(r.URL, "http", "https")
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(r.Method, http.MethodConnect) {
		return nil, errors.New("the method CONNECT is not allowed")
	}
	header := r.Headers.toHeader()
	length := max(r.Length, -1)
	declared, err := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	if length < 0 && err == nil && declared > 0 {
		length = declared
	}
	var body io.Reader
	if r.Length > 0 && r.Length <= pieceSize {
		// With the body at hand, Go can try again when a pooled connection turns out to be closed.
		whole, err := call.Receive()
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(whole)
	} else if length != 0 {
		body = &upload{call: call}
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, originOf(target), body)
	if err != nil {
		return nil, err
	}
	request.URL = target
	request.Host = ""
	request.Header = withoutConnectionHeaders(header)
	request.ContentLength = length
	return request, nil
}

// upload reads a body from the worker as the server takes it.
type upload struct {
	call *jshost.Call
	rest []byte
}

func (u *upload) Read(into []byte) (n int, err error) {
	for len(u.rest) == 0 {
		u.rest, err = u.call.Receive()
		if err != nil {
			return 0, err
		}
	}
	n = copy(into, u.rest)
	u.rest = u.rest[n:]
	return n, nil
}

func relayResponse(call *jshost.Call, response *http.Response) error {
	if response.StatusCode == http.StatusSwitchingProtocols {
		// Its body would be the connection itself, which no context closes.
		return errors.New("the server switched protocols; use a WebSocket")
	}
	_, reason, _ := strings.Cut(response.Status, " ")
	head, err := json.Marshal(
		fetchResponse{response.StatusCode, bytesAsCharacters(reason), toHeaderList(response.Header)},
	)
	if err != nil {
		return err
	}
	if err := call.Send(head); err != nil {
		return err
	}
	piece := pieces.Get().(*[pieceSize]byte)
	defer pieces.Put(piece)
	for {
		n, err := response.Body.Read(piece[:])
		if n > 0 {
			if err := call.Send(piece[:n]); err != nil {
				return err
			}
		}
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a body that was cut short
			return nil
		} else if err != nil {
			return err
		}
	}
}
