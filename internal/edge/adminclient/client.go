// Package adminclient calls a gateway's admin API, on this host or another.
//
//	client, err := adminclient.Find(dir, "", "")
//	info, err := client.Deploy(ctx, "hello", deploy.Upload{Bundle: packed})
package adminclient

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/admin"
	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
)

const (
	// answerTimeout is how long a gateway may think. A deploy's top-level code runs in that time.
	answerTimeout = 5 * time.Minute
	maxAnswer     = 64 << 20
)

// Client is a client of one gateway.
type Client struct {
	URL  *url.URL
	key  string
	http *http.Client
}

func newClient(address *url.URL, key string, transport *http.Transport) *Client {
	transport.ResponseHeaderTimeout = answerTimeout
	// A redirect would take the key along to wherever it leads.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{URL: address, key: key, http: &http.Client{Transport: transport, CheckRedirect: noRedirect}}
}

// Error is a gateway's refusal.
type Error struct {
	Status   int    `json:"-"`
	Text     string `json:"error"`
	Details  string `json:"details"`
	MaxBytes int64  `json:"max_size_bytes"`
}

func (e *Error) Error() string {
	switch {
	case e.MaxBytes > 0:
		return fmt.Sprintf("the gateway takes at most %d bytes; raise its --max-bundle-size", e.MaxBytes)
	case e.Text == "invalid API key":
		return "the gateway refuses the key; check EDGE_RUNTIME_API_KEY and --api-key"
	}
	return strings.TrimSuffix(e.Text+": "+e.Details, ": ")
}

// send returns the response to a request that succeeded, for the caller to close.
func (c *Client) send(
	ctx context.Context, method, path string, body []byte, header http.Header,
) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL.String()+"/_internal"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("X-API-Key", c.key)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("the admin API at %s does not answer: %w", c.URL, errors.Unwrap(err))
	}
	if response.StatusCode/100 == 2 {
		return response, nil
	}
	defer response.Body.Close()
	refusal := &Error{Status: response.StatusCode}
	err = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(refusal)
	// Only the listener for functions gives its answers an id.
	if err != nil || refusal.Text == "" || response.Header.Get("Correlation-Id") != "" {
		return nil, fmt.Errorf("%s answers %s, and is no admin API; check --admin", c.URL, response.Status)
	}
	return nil, refusal
}

func call[T any](
	ctx context.Context, c *Client, method, path string, body []byte, header http.Header,
) (result T, err error) {
	response, err := c.send(ctx, method, path, body, header)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&result); err != nil {
		return result, fmt.Errorf("the answer of %s cannot be read: %w; check --admin", c.URL, err)
	}
	return result, nil
}

func functionPath(name string) string { return "/functions/" + url.PathEscape(name) }

// Deploy creates or replaces a function.
func (c *Client) Deploy(ctx context.Context, name string, upload deploy.Upload) (admin.FunctionInfo, error) {
	// With this, a gateway can refuse the key or the size before the bundle is on its way.
	header := http.Header{"Expect": {"100-continue"}}
	if upload.Profile != "" {
		header.Set("X-Function-Manifest-Profile", upload.Profile)
	}
	if upload.Signature != nil {
		header.Set("X-Bundle-Signature-Ed25519", base64.StdEncoding.EncodeToString(upload.Signature))
	}
	return call[admin.FunctionInfo](ctx, c, "PUT", functionPath(name), upload.Bundle, header)
}
