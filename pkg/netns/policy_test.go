package netns

import (
	"net/netip"
	"testing"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

func TestPolicyRefusesAllButThePublicInternet(t *testing.T) {
	local := func(network string) netlink.Route {
		return netlink.Route{Type: unix.RTN_LOCAL, Dst: netipx.PrefixIPNet(netip.MustParsePrefix(network))}
	}
	routes := hostRoutes{all: []netlink.Route{local("192.31.196.1/32"), local("192.175.48.0/24"), local("0.0.0.0/0")}}
	var servers netipx.IPSetBuilder
	servers.Add(netip.MustParseAddr("169.254.169.254"))
	near := bridgeNeighbours(netip.MustParsePrefix("10.208.0.0/22"))

	for _, test := range []struct {
		what, grant, remote string
		want                bool
	}{
		{"a public address", "", "192.31.196.2:443", true},
		{"the host's public address", "", "192.31.196.1:443", false},
		{"a range that the host answers for", "", "192.175.48.9:443", false},
		{"the gateway", "", "10.208.0.1:80", false},
		{"a name server", "", "169.254.169.254:53", true},
		{"the metadata service at its address", "", "169.254.169.254:80", false},
		{"Azure's host agent", "", "168.63.129.16:80", false},
		{"another's port 53", "", "10.0.0.1:53", false},
		{"a granted range", "10.1.0.0/16", "10.1.255.255:80", true},
		{"just past it", "10.1.0.0/16", "10.2.0.0:80", false},
		{"an IPv6 grant", "::/0", "10.1.0.1:80", false},
		{"the granted gateway", "10.0.0.0/8", "10.208.0.1:80", true},
		{"another guest, whatever the grant", "0.0.0.0/0", "10.208.0.2:80", false},
		{"the host's loopback, whatever the grant", "0.0.0.0/0", "127.0.0.1:80", false},
	} {
		var guest Guest
		if test.grant != "" {
			guest.AllowPrivateNet = []netip.Prefix{netip.MustParsePrefix(test.grant)}
		}
		got := newPolicy(guest, routes, near, buildSet(&servers)).allows(netip.MustParseAddrPort(test.remote))
		if got != test.want {
			t.Errorf("%s: allowed is %v", test.what, got)
		}
	}
}
