package netns

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
)

// firstGuest follows the subnet's own address and the gateway's.
const firstGuest = 2

// pools are searched in order. They avoid the defaults of Docker, Podman and Kubernetes where they can.
func pools() []netip.Prefix {
	return []netip.Prefix{
		netip.MustParsePrefix("10.208.0.0/12"),
		netip.MustParsePrefix("172.28.0.0/14"),
		netip.MustParsePrefix("192.168.128.0/17"),
	}
}

func parseSubnet(text string) (netip.Prefix, error) {
	subnet, err := netip.ParsePrefix(text)
	isUnicast := subnet.Addr().Is4() && subnet.Addr().IsGlobalUnicast()
	if err != nil || !isUnicast || subnet.Bits() < 16 || subnet.Bits() > 30 {
		return netip.Prefix{}, fmt.Errorf("subnet %q is not an IPv4 unicast subnet from /16 to /30; "+
			"set %s to one like 10.50.0.0/24", text, SubnetVariable)
	}
	return subnet.Masked(), nil
}

func nth(subnet netip.Prefix, n int) netip.Addr {
	bytes := subnet.Addr().As4()
	binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])+uint32(n))
	return netip.AddrFrom4(bytes)
}

func gateway(subnet netip.Prefix) netip.Addr { return nth(subnet, 1) }

// guestCount leaves out the subnet's address, the gateway and the broadcast address.
func guestCount(subnet netip.Prefix) int { return 1<<(32-subnet.Bits()) - 3 }

// partFor returns a segment's part of the subnet that the caller named, or the zero value if none is left.
func (b *Bridge) partFor(number int) netip.Prefix {
	first := nth(b.subnet, number*segmentSize)
	if !b.subnet.Contains(first) {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(first, max(b.subnet.Bits(), segmentBits))
}

// subnetFor chooses the subnet of a new segment. It returns ErrExhausted if there is room only for the earlier ones.
func (b *Bridge) subnetFor(number int, taken []netip.Prefix) (netip.Prefix, error) {
	if !b.subnet.IsValid() {
		subnet, err := b.chooseSubnet(taken)
		if err != nil && number > 0 {
			return subnet, ErrExhausted
		}
		return subnet, err
	}
	part := b.partFor(number)
	if number == 0 {
		_, err := b.chooseSubnet(taken) // all of it must be free
		return part, err
	}
	if !part.IsValid() || slices.ContainsFunc(taken, part.Overlaps) {
		return netip.Prefix{}, ErrExhausted
	}
	return part, nil
}

// checkSubnet fails if the caller named a subnet, and a segment was made from another.
func (b *Bridge) checkSubnet(s segment) error {
	isWhole := s.subnet == b.subnet // as an earlier release made it
	if !b.subnet.IsValid() || isWhole || s.subnet == b.partFor(s.number) {
		return nil
	}
	return fmt.Errorf("this root's sandboxes are on %s, not %s; "+
		"stop them and run `nativesandbox sweep`, or unset %s", s.subnet, b.subnet, SubnetVariable)
}

// chooseSubnet starts its search at a place that depends on the root, so that a root tends to keep its subnet.
func (b *Bridge) chooseSubnet(taken []netip.Prefix) (netip.Prefix, error) {
	if b.subnet.IsValid() {
		if i := slices.IndexFunc(taken, b.subnet.Overlaps); i >= 0 {
			return netip.Prefix{}, fmt.Errorf("subnet %s overlaps %s, which this host already uses; "+
				"set %s to another, or unset it", b.subnet, taken[i], SubnetVariable)
		}
		return b.subnet, nil
	}
	start := int(binary.BigEndian.Uint16(b.hash[:]))
	for _, pool := range pools() {
		count := 1 << (segmentBits - pool.Bits())
		for i := range count {
			subnet := netip.PrefixFrom(nth(pool, (start+i)%count<<(32-segmentBits)), segmentBits)
			if !slices.ContainsFunc(taken, subnet.Overlaps) {
				return subnet, nil
			}
		}
	}
	return netip.Prefix{}, fmt.Errorf("%w: the host's routes cover all of %v; "+
		"set %s to a free subnet, or use --network none", ErrUnsupported, pools(), SubnetVariable)
}
