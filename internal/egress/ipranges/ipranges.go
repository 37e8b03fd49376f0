// Package ipranges lists the addresses that are not on the public internet.
// The guard of JavaScript's calls and the guard of a sandbox's network both refuse them.
package ipranges

import (
	"net/netip"
	"strings"
	"sync"
)

// Range is a block of addresses that is not public.
type Range struct {
	netip.Prefix
	// Kind says why, in words that fit "a … address".
	Kind string
}

// Special returns IANA's special-purpose ranges that are not globally reachable, multicast,
// all of IPv6 outside global unicast, and Azure's host agent, which has a public address.
// Callers share the result, and must not change it.
var Special = sync.OnceValue(func() (ranges []Range) {
	for _, group := range []struct{ kind, prefixes string }{
		{"loopback", "127.0.0.0/8 ::1/128"},
		{"private", "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7"},
		{"link-local or metadata", "169.254.0.0/16 168.63.129.16/32 fe80::/10"},
		{"multicast", "224.0.0.0/4 ff00::/8"},
		{"documentation", "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 2001:db8::/32 3fff::/20"},
		{"reserved", "0.0.0.0/8 192.0.0.0/24 192.88.99.0/24 198.18.0.0/15 240.0.0.0/4"},
		{"reserved", "2001::/23 ::/3 4000::/2 8000::/1"},
	} {
		for prefix := range strings.FieldsSeq(group.prefixes) {
			ranges = append(ranges, Range{netip.MustParsePrefix(prefix), group.kind})
		}
	}
	return ranges
})
