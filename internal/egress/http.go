package egress

import (
	"context"
	"net"
	"net/http"
	"time"
)

const (
	maxResponseHeaderBytes = 256 << 10
	maxIdleConnections     = 128
	idleTimeout            = 90 * time.Second
	// An HTTP/2 connection that has been silent for pingAfter must answer a ping within pingTimeout.
	pingAfter   = 15 * time.Second
	pingTimeout = 10 * time.Second
)

// healthCheck has a dead HTTP/2 connection dropped. All calls to its origin share it, so
// without the check each of them would time out in turn.
func healthCheck() *http.HTTP2Config {
	return &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout}
}

// OperatorTransport is for servers that the operator names, such as one for DNS. No guard applies to it.
func OperatorTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.HTTP2 = healthCheck()
	return transport
}

func (g *Guard) transport(proxy Proxy) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return g.dial(ctx, network, address, proxy)
		},
		TLSClientConfig:        g.config.TLS.Clone(),
		TLSHandshakeTimeout:    connectTimeout,
		ForceAttemptHTTP2:      !g.config.NoHTTP2,
		HTTP2:                  healthCheck(),
		DisableCompression:     true,
		MaxIdleConns:           maxIdleConnections,
		MaxIdleConnsPerHost:    maxIdleConnections,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
	}
}

// RoundTrip sends one request, with its secrets put in, and takes them out of the response. It follows no
// redirect, and decodes a body only if it comes from a host that a secret is bound to.
// A refusal is a *BlockedError.
func (g *Guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" {
		return g.plain.RoundTrip(request)
	}
	bound := g.secretsFor(request.URL)
	if len(bound) == 0 {
		return g.secure.RoundTrip(request)
	}
	revealed, hider := reveal(request, bound)
	response, err := g.secure.RoundTrip(revealed)
	if err != nil {
		return nil, hider.hideInError(err)
	}
	response.Request = request
	if err := hider.hideInResponse(response); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

// Client returns a client that follows redirects, each of them through the guard.
func (g *Guard) Client() *http.Client { return &http.Client{Transport: g} }

// CloseIdleConnections is for a guard that is no longer needed.
func (g *Guard) CloseIdleConnections() {
	g.plain.CloseIdleConnections()
	g.secure.CloseIdleConnections()
}
