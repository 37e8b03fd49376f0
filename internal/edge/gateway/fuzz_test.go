package gateway

import (
	"bufio"
	"net/netip"
	"strings"
	"testing"
)

// Whatever a client puts in its head, the address that a trusted proxy appends is the one that counts.
func FuzzForwardedClient(f *testing.F) {
	f.Add("X-Forwarded-For: 1.1.1.1, [::ffff:10.0.0.1]:80\r\nx-forwarded-for: fe80::1%lo,", "[2a00::1]:80")
	f.Add("X-Forwarded-Proto: https\r\nX-Forwarded-For:", "10.0.0.2")
	trusted := proxies{netip.MustParsePrefix("10.0.0.0/8")}
	f.Fuzz(func(t *testing.T, fields, hop string) {
		if address, ok := parseHop(hop); ok {
			if back, _ := parseHop(address.String()); back != address || address.Addr().Is4In6() {
				t.Errorf("%q is %s, which reads as %s", hop, address, back)
			}
		}
		x := unconnected()
		header := &x.ctx.Request.Header
		if header.Read(bufio.NewReader(strings.NewReader("GET / HTTP/1.1\r\nHost: a\r\n"+fields+"\r\n\r\n"))) != nil {
			return
		}
		header.Add("X-Forwarded-For", "203.0.113.7, 10.0.0.1")
		if client := forwardedClient(x, trusted); client.Addr().String() != "203.0.113.7" {
			t.Errorf("after %q the client is %s", fields, client)
		}
	})
}
