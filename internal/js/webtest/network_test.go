package webtest

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/egress"
)

var loopback = netip.MustParseAddr("127.0.0.1")

// network stands in for DNS and for the kernel: it records each dial, and makes only those to loopback.
type network struct {
	mu     sync.Mutex
	dialed []string
}

func (*network) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	switch host {
	case "ok.test":
		return []netip.Addr{loopback}, nil
	case "inside.test":
		return []netip.Addr{netip.MustParseAddr("10.1.2.3")}, nil
	}
	return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
}

func (n *network) DialContext(ctx context.Context, protocol, address string) (net.Conn, error) {
	n.mu.Lock()
	n.dialed = append(n.dialed, address)
	n.mu.Unlock()
	if netip.MustParseAddrPort(address).Addr() != loopback {
		return nil, errors.New("the test dials only loopback")
	}
	return new(net.Dialer).DialContext(ctx, protocol, address)
}

func (n *network) config() egress.Config {
	return egress.Config{Resolver: n, Dialer: n, AllowPrivate: []netip.Prefix{netip.PrefixFrom(loopback, 32)}}
}

func serve(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// serveTLS also makes config trust the server.
func serveTLS(t *testing.T, handler http.Handler, config *egress.Config) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	t.Cleanup(server.Close)
	config.TLS = &tls.Config{RootCAs: server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	return server
}
