package netns

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
)

const (
	// segmentBits gives a segment about as many addresses as the 1023 ports that the kernel allows a bridge.
	segmentBits = 22
	segmentSize = 1 << (32 - segmentBits)
	// maxSegments keeps the number in a port's name to four hexadecimal digits.
	maxSegments = 1 << 16 / segmentSize
)

// segment is one of the kernel's bridges, with a subnet and a firewall table of its own. A root begins with one,
// and gains the next when those before it are crowded. All of them stay until its last guest has gone.
type segment struct {
	number int
	name   string
	link   netlink.Link // nil until it is made
	subnet netip.Prefix // the zero value until it is complete
}

// isBridge tells the bridges of any root from their ports and from other links.
func isBridge(link string) bool {
	const hashDigits = 8
	first, _, _ := strings.Cut(link, "-")
	return strings.HasPrefix(first, linkPrefix) && len(first) == len(linkPrefix)+hashDigits
}

func (b *Bridge) segment(number int) segment {
	if number == 0 {
		return segment{name: b.name}
	}
	return segment{number: number, name: fmt.Sprint(b.name, "-", number)}
}

// segments returns those that exist. They are made in order and removed in reverse, so they have no gap.
func (b *Bridge) segments(routes hostRoutes) (found []segment, err error) {
	for number := range maxSegments {
		s := b.segment(number)
		s.link, err = findLink(s.name)
		if s.link == nil {
			break
		}
		s.subnet = routes.subnetOf(s.link.Attrs().Index)
		found = append(found, s)
	}
	return found, err
}

// segmentOf returns errNoBridge if no segment has the address.
func segmentOf(address netip.Addr, segments []segment) (segment, error) {
	for _, s := range segments {
		if s.subnet.Contains(address) {
			return s, nil
		}
	}
	return segment{}, errNoBridge
}

// ensure makes whatever part of a segment is missing. The caller holds the lock.
func (b *Bridge) ensure(s *segment, firewall *nftables.Conn, routes hostRoutes) (err error) {
	fresh := !s.subnet.IsValid()
	if fresh {
		s.subnet, err = b.subnetFor(s.number, routes.taken(s.index()))
	} else {
		err = b.checkSubnet(*s)
	}
	if err != nil {
		return err
	}
	if s.link == nil {
		// Without an address of its own a bridge borrows a port's, and changes it as ports go.
		s.link = &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
		s.link.Attrs().Name = s.name
		s.link.Attrs().HardwareAddr = append(net.HardwareAddr{0x06}, b.hash[:5]...)
		if err := netlink.LinkAdd(s.link); err != nil {
			return fmt.Errorf("add bridge %s: %w", s.name, err)
		}
	}
	if err := s.ensureFirewall(firewall, routes.uplinks, fresh); err != nil {
		return fmt.Errorf("set up nftables: %w", err)
	}
	// A change of the host's ip_forward resets this switch, so it is set at each start.
	if err := setForwarding(s.name, true); err != nil {
		return err
	}
	if fresh {
		return s.raise()
	}
	return nil
}

// index returns noLink for a segment that is yet to be made.
func (s segment) index() int {
	if s.link == nil {
		return noLink
	}
	return s.link.Attrs().Index
}

// raise ends by giving the bridge its route, which marks it as complete.
func (s segment) raise() error {
	if err := disableIPv6(s.name); err != nil {
		return err
	}
	address := netip.PrefixFrom(gateway(s.subnet), s.subnet.Bits())
	if err := netlink.AddrReplace(s.link, netlinkAddr(address)); err != nil {
		return fmt.Errorf("give %s its address: %w", s.name, err)
	}
	return netlink.LinkSetUp(s.link)
}
