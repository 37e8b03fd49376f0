package adminclient

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/edge/admin"
)

// DefaultAddress is where a gateway serves its admin API unless it is told otherwise.
const DefaultAddress = "127.0.0.1:9000"

// ErrBadURL says that what was given as an admin API's address is none.
var ErrBadURL = errors.New("--admin takes a URL, as in https://gateway.example:9000")

// Find returns a client of the admin API at an address, or with none, of the gateway that runs with the folder dir.
// With no key, it takes that of a gateway which runs with dir. Such a key is never sent to another address.
func Find(dir, address, key string) (*Client, error) {
	running, err := admin.FindLocal(dir)
	if err != nil && key == "" {
		return nil, fmt.Errorf("looking for the gateway's key: %w; run as its user, or set EDGE_RUNTIME_API_KEY", err)
	}
	switch {
	case address != "":
	case len(running) == 1:
		address = running[0].URL
	case len(running) > 1:
		return nil, fmt.Errorf("several gateways run here; choose one with --admin: %s", urlsOf(running))
	case key != "":
		address = DefaultAddress
	default:
		return nil, fmt.Errorf("no gateway with an admin API runs with the folder %s; "+
			"start one with `nativesandbox serve`, or name one with --root or --admin", dir)
	}
	target, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	for _, local := range running {
		own, err := url.Parse(local.URL)
		if err != nil || !leadsTo(target, own) {
			continue
		}
		transport.Proxy = nil
		transport.TLSClientConfig = trustOnly(local.Certificate)
		return newClient(own, cmp.Or(key, local.Key), transport), nil
	}
	if key == "" {
		return nil, fmt.Errorf("no gateway that runs with the folder %s listens at %s; "+
			"for another, put its key in EDGE_RUNTIME_API_KEY", dir, target)
	}
	return newClient(target, key, transport), nil
}

func urlsOf(running []admin.Local) string {
	var urls []string
	for _, local := range running {
		urls = append(urls, local.URL)
	}
	slices.Sort(urls)
	return strings.Join(urls, ", ")
}

// parseAddress also takes HOST:PORT, which is how `serve` is given its address.
func parseAddress(address string) (*url.URL, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(strings.TrimRight(address, "/"))
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, ErrBadURL
	}
	if parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return nil, ErrBadURL
	}
	return parsed, nil
}

// leadsTo says whether target names the listener of a gateway on this host.
func leadsTo(target, own *url.URL) bool {
	if target.Port() != own.Port() || target.Path != "" {
		return false
	}
	listening, _ := netip.ParseAddr(own.Hostname())
	named, _ := net.LookupIP(target.Hostname())
	return slices.ContainsFunc(named, func(ip net.IP) bool {
		return ip.Equal(listening.AsSlice()) || listening.IsUnspecified() && isOwnAddress(ip)
	})
}

func isOwnAddress(ip net.IP) bool {
	own, _ := net.InterfaceAddrs()
	return ip.IsLoopback() || ip.IsUnspecified() || slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// trustOnly accepts the certificate in a file, which seldom names the address that its own host dials.
func trustOnly(file string) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection takes its place
		VerifyConnection: func(state tls.ConnectionState) error {
			text, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
				if bytes.Equal(block.Bytes, state.PeerCertificates[0].Raw) {
					return nil
				}
			}
			return fmt.Errorf("its certificate is not the one in %s; send the gateway SIGHUP to read that", file)
		},
	}
}

// InTheClear says whether the key crosses a network with no TLS.
func (c *Client) InTheClear() bool {
	address, _ := netip.ParseAddr(c.URL.Hostname())
	isLocal := c.URL.Hostname() == "localhost" || address.IsLoopback() || address.IsUnspecified()
	return c.URL.Scheme == "http" && !isLocal
}
