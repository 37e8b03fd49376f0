package netns

import (
	"fmt"
	"net/netip"

	"github.com/nativesandbox/nativesandbox/internal/egress/ipranges"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

const dnsPort = 53

// policy is what one guest may reach, and who may reach it.
type policy struct {
	refused     *netipx.IPSet
	nameServers *netipx.IPSet // open on dnsPort even if they are refused
	host        *netipx.IPSet // the host's addresses, which alone may connect to the guest
}

// neighbours are the addresses that come with the way that a guest is attached.
type neighbours struct {
	host   *netipx.IPSet  // the host's, beside those that its routes show; may be nil
	closed netipx.IPRange // those that no grant opens
}

func bridgeNeighbours(subnet netip.Prefix) neighbours {
	otherGuests := netipx.IPRangeFrom(nth(subnet, firstGuest), netipx.PrefixLastIP(subnet))
	var host netipx.IPSetBuilder
	host.Add(gateway(subnet)) // the routes may be from before the bridge had it
	return neighbours{host: buildSet(&host), closed: otherGuests}
}

// slirpNeighbours closes the addresses below the guest's, where slirp4netns has its aliases for the host.
func slirpNeighbours(guest netip.Addr) neighbours {
	return neighbours{closed: netipx.IPRangeFrom(nth(netip.PrefixFrom(guest, 32), -slirpGuest), guest)}
}

func newPolicy(guest Guest, routes hostRoutes, near neighbours, nameServers *netipx.IPSet) policy {
	var host netipx.IPSetBuilder
	host.AddSet(routes.ownAddresses())
	host.AddSet(near.host)
	p := policy{nameServers: nameServers, host: buildSet(&host)}

	var refused netipx.IPSetBuilder
	refused.AddSet(specialAddresses())
	refused.AddSet(p.host)
	for _, granted := range guest.AllowPrivateNet {
		refused.RemovePrefix(granted)
	}
	refused.AddRange(near.closed)
	// On the host's side, both of these mean its loopback.
	refused.AddPrefix(loopbackRange())
	refused.AddPrefix(netip.PrefixFrom(netip.IPv4Unspecified(), 8))
	p.refused = buildSet(&refused)
	return p
}

func (p policy) allows(remote netip.AddrPort) bool {
	isNameServer := remote.Port() == dnsPort && p.nameServers.Contains(remote.Addr())
	return isNameServer || !p.refused.Contains(remote.Addr())
}

// opensPublicHostAddress reports whether such an address is granted, or is a name server's.
func (p policy) opensPublicHostAddress() bool {
	var public netipx.IPSetBuilder
	public.AddSet(p.host)
	public.RemoveSet(specialAddresses())
	if buildSet(&public).Overlaps(p.nameServers) {
		return true
	}
	public.RemoveSet(p.refused)
	return len(buildSet(&public).Ranges()) > 0
}

// HostStamp lists those of the host's addresses that a guard would not refuse in any case.
// While it stays the same, no guard needs to change for the host's sake.
func HostStamp() (string, error) {
	routes, err := listRoutes()
	return stampOf(routes.ownAddresses()), err
}

// stampOf never returns an empty text.
func stampOf(host *netipx.IPSet) string {
	var public netipx.IPSetBuilder
	public.AddSet(host)
	public.RemoveSet(specialAddresses())
	return fmt.Sprint(buildSet(&public).Ranges())
}

func loopbackRange() netip.Prefix { return netip.MustParsePrefix("127.0.0.0/8") }

// specialAddresses are those that are not public. A guest has no IPv6 beyond its loopback.
func specialAddresses() *netipx.IPSet {
	var special netipx.IPSetBuilder
	for _, block := range ipranges.Special() {
		if block.Addr().Is4() {
			special.AddPrefix(block.Prefix)
		}
	}
	return buildSet(&special)
}

// ownAddresses are those at which the host takes packets for itself, whether a link has them or only a route.
func (r hostRoutes) ownAddresses() *netipx.IPSet {
	var own netipx.IPSetBuilder
	for _, route := range r.all {
		if route.Type != unix.RTN_LOCAL && route.Type != unix.RTN_BROADCAST {
			continue
		}
		// A local route for everything is a transparent proxy's, and applies only to the packets that it marks.
		if network := destination(route); network.Bits() >= widestNetwork {
			own.AddPrefix(network)
		}
	}
	return buildSet(&own)
}
