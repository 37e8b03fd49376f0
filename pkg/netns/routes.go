package netns

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	ethernetMTU = 1500
	// A route wider than this is a default route, or one of the halves that a VPN lays over it.
	widestNetwork = 8
	noLink        = -1 // the index of none
)

// hostRoutes is what the host's IPv4 routing tables say.
type hostRoutes struct {
	all     []netlink.Route
	uplinks []string // links that carry a route, less the loopback and our own
	mtu     int      // the smallest on a default route, or with none, on any route
}

// listRoutes is readRoutes without the look at each link.
func listRoutes() (routes hostRoutes, err error) {
	everyTable := &netlink.Route{Table: unix.RT_TABLE_UNSPEC}
	err = error(netlink.ErrDumpInterrupted)
	for try := 0; try < 10 && errors.Is(err, netlink.ErrDumpInterrupted); try++ {
		routes.all, err = netlink.RouteListFiltered(netlink.FAMILY_V4, everyTable, netlink.RT_FILTER_TABLE)
	}
	if err != nil {
		return routes, fmt.Errorf("read the host's routes: %w", err)
	}
	return routes, nil
}

func readRoutes() (hostRoutes, error) {
	routes, err := listRoutes()
	if err != nil {
		return routes, err
	}
	links := map[int]*netlink.LinkAttrs{}
	var defaultMTU, anyMTU int
	for _, route := range routes.all {
		for _, index := range nextHops(route) {
			if _, seen := links[index]; !seen {
				links[index], err = uplink(index)
				if err != nil {
					return routes, err
				}
				if links[index] != nil {
					routes.uplinks = append(routes.uplinks, links[index].Name)
				}
			}
			if links[index] == nil {
				continue
			}
			mtu := cmp.Or(route.MTU, links[index].MTU)
			anyMTU = min(cmp.Or(anyMTU, mtu), mtu)
			if destination(route).Bits() < widestNetwork {
				defaultMTU = min(cmp.Or(defaultMTU, mtu), mtu)
			}
		}
	}
	routes.mtu = min(cmp.Or(defaultMTU, anyMTU, ethernetMTU), 65521) // the most that slirp4netns takes
	return routes, nil
}

// uplink returns nil for a link that leads nowhere outside, or has just gone.
func uplink(index int) (*netlink.LinkAttrs, error) {
	link, err := netlink.LinkByIndex(index)
	if _, missing := errors.AsType[netlink.LinkNotFoundError](err); missing {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the host's links: %w", err)
	}
	attrs := link.Attrs()
	if attrs.RawFlags&unix.IFF_LOOPBACK == 0 && !strings.HasPrefix(attrs.Name, linkPrefix) {
		return attrs, nil
	}
	return nil, nil
}

func nextHops(route netlink.Route) (links []int) {
	if route.Type != unix.RTN_UNICAST {
		return nil
	}
	if route.LinkIndex != 0 {
		links = append(links, route.LinkIndex)
	}
	for _, hop := range route.MultiPath {
		links = append(links, hop.LinkIndex)
	}
	return links
}

func destination(route netlink.Route) netip.Prefix {
	if route.Dst == nil {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	address, _ := netip.AddrFromSlice(route.Dst.IP)
	bits, _ := route.Dst.Mask.Size()
	return netip.PrefixFrom(address.Unmap(), bits)
}

// subnetOf returns the subnet of a bridge that is up, or else the zero value.
func (r hostRoutes) subnetOf(link int) netip.Prefix {
	for _, route := range r.all {
		if route.LinkIndex == link && route.Type == unix.RTN_UNICAST && route.Protocol == unix.RTPROT_KERNEL {
			return destination(route)
		}
	}
	return netip.Prefix{}
}

// taken lists what a new subnet would hide: the host's networks, gateways and name servers.
func (r hostRoutes) taken(bridge int) (taken []netip.Prefix) {
	for _, route := range r.all {
		if route.LinkIndex == bridge { // from a set-up that was cut short
			continue
		}
		if network := destination(route); network.Bits() >= widestNetwork {
			taken = append(taken, network)
		}
		if via, ok := netip.AddrFromSlice(route.Gw); ok {
			taken = append(taken, netip.PrefixFrom(via.Unmap(), 32))
		}
	}
	if dns, err := hostDNS(); err == nil { // ResolvConf reports the error
		for _, server := range dns.servers {
			taken = append(taken, netip.PrefixFrom(server, 32))
		}
	}
	return taken
}
