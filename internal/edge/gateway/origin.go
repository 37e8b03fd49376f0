package gateway

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"
)

// origin is where a request came from, and what it was sent to.
type origin struct {
	client string // host:port
	host   []byte
	secure bool
}

// proxies are the addresses whose X-Forwarded headers are believed.
type proxies []netip.Prefix

func (p proxies) has(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(prefix netip.Prefix) bool { return prefix.Contains(address.WithZone("")) })
}

// originOf reads a request's origin. Behind a trusted proxy, it is that of the request which the proxy got.
func (x *exchange) originOf(host []byte, secure bool) origin {
	g := x.gateway
	o := origin{client: x.conn.client, host: host, secure: secure}
	if len(o.host) == 0 {
		o.host = []byte("localhost") // HTTP/1.0 needs none
	}
	if !x.conn.fromProxy {
		return o
	}
	if client := forwardedClient(x.via, g.options.TrustedProxies); client.IsValid() {
		o.client = client.String()
	}
	if scheme := lastListed(x.via, "X-Forwarded-Proto"); scheme != "" {
		o.secure = strings.EqualFold(scheme, "https")
	}
	// A proxy that keeps Host may pass on the client's own X-Forwarded-Host, which
	// must not lead out of a host's routes.
	forwarded := lastListed(x.via, "X-Forwarded-Host")
	if forwarded != "" && !g.Router.HasHost(o.host) {
		o.host = []byte(forwarded)
	}
	return o
}

// forwardedClient returns the last address in X-Forwarded-For that is not a trusted proxy's.
// Each proxy appends its own client, so those before that one may be made up.
func forwardedClient(request protocol, trusted proxies) (client netip.AddrPort) {
	for _, hop := range slices.Backward(listed(request, "X-Forwarded-For")) {
		address, ok := parseHop(strings.TrimSpace(hop))
		if !ok {
			break
		}
		client = address
		if !trusted.has(client.Addr()) {
			break
		}
	}
	return client
}

// parseHop reads an address, with or without a port.
func parseHop(text string) (netip.AddrPort, bool) {
	hop, err := netip.ParseAddrPort(text)
	address := hop.Addr()
	if err != nil {
		address, err = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return netip.AddrPortFrom(address.Unmap().WithZone(""), hop.Port()), err == nil
}

// listed returns the items of a header that is a list, over all its lines. It has at least one, which may be empty.
func listed(request protocol, name string) []string {
	return strings.Split(string(bytes.Join(request.headerValues(name), []byte{','})), ",")
}

// lastListed returns the item that the nearest proxy added.
func lastListed(request protocol, name string) string {
	items := listed(request, name)
	return strings.TrimSpace(items[len(items)-1])
}
