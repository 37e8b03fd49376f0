package netns

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

const guestLink = "eth0"

// lease is an address that a guest holds for as long as its veth pair exists.
type lease struct {
	address netip.Addr
	segment segment
	policy  policy
}

// portAlias is a second name for a guest's port, by which Detach finds it. The
// first name will not do, as it passes to whoever gets the address next.
func (b *Bridge) portAlias(id string) string { return b.name + "-sandbox-" + id }

func (b *Bridge) lease(guest Guest, nameServers *netipx.IPSet) (leased lease, err error) {
	err = b.whileEnsured(func(host *ensured) error {
		leased, err = b.takeAddress(guest, host)
		if err != nil {
			return err
		}
		leased.policy = newPolicy(guest, host.routes, bridgeNeighbours(leased.segment.subnet), nameServers)
		return leased.segment.setTrusted(host.firewall, leased.address, leased.policy.opensPublicHostAddress())
	})
	return leased, err
}

// ensured is the host's side of a root's network, all of which is complete.
type ensured struct {
	segments []segment
	routes   hostRoutes
	firewall *nftables.Conn
}

// whileEnsured takes the lock, makes whatever part of the network is missing, and calls do.
func (b *Bridge) whileEnsured(do func(*ensured) error) error {
	unlock, err := lock()
	if err != nil {
		return err
	}
	defer unlock()
	var host ensured
	host.routes, err = readRoutes()
	if err != nil {
		return err
	}
	host.segments, err = b.segments(host.routes)
	if err != nil {
		return err
	}
	if len(host.segments) == 0 {
		host.segments = []segment{b.segment(0)}
	}
	host.firewall, err = nftables.New(nftables.AsLasting())
	if err != nil {
		return fmt.Errorf("set up nftables: %w", err)
	}
	defer closeLater(host.firewall)
	for i := range host.segments {
		err := b.ensure(&host.segments[i], host.firewall, host.routes)
		if errors.Is(err, ErrExhausted) { // the last was left half made, and its subnet has been taken since
			host.segments = host.segments[:i]
			break
		}
		if err != nil {
			return err
		}
	}
	return do(&host)
}

// takeAddress gives the guest a port, on a new segment if the others are crowded.
func (b *Bridge) takeAddress(guest Guest, host *ensured) (lease, error) {
	// A segment counts as crowded when this many of its addresses, picked at random, are all in use.
	const quickTries = 16
	leased, err := b.tryAddresses(guest, host, host.segments, quickTries)
	if !errors.Is(err, ErrExhausted) {
		return leased, err
	}
	if len(host.segments) < maxSegments {
		next := b.segment(len(host.segments))
		err = b.ensure(&next, host.firewall, host.routes)
		if err == nil {
			return b.tryAddresses(guest, host, []segment{next}, quickTries)
		}
	}
	if errors.Is(err, ErrExhausted) {
		leased, err = b.tryAddresses(guest, host, host.segments, math.MaxInt)
	}
	if errors.Is(err, ErrExhausted) {
		err = b.errFull(host.segments)
	}
	return leased, err
}

func (b *Bridge) errFull(segments []segment) error {
	count := 0
	for _, s := range segments {
		count += guestCount(s.subnet)
	}
	where := b.subnet.String()
	if !b.subnet.IsValid() {
		where = "the subnets that are free on this host"
	}
	return fmt.Errorf("%w in %s, with room for %d; "+
		"remove or stop a sandbox, set %s to a larger subnet, or use --network none",
		ErrExhausted, where, count, SubnetVariable)
}

// tryAddresses tries so many in each segment, the newest first. It returns ErrExhausted if none was free.
func (b *Bridge) tryAddresses(guest Guest, host *ensured, segments []segment, tries int) (lease, error) {
	for _, s := range slices.Backward(segments) {
		// A random address is seldom one whose connections the host still tracks for an earlier guest.
		order := rand.Perm(guestCount(s.subnet))
		for _, place := range order[:min(tries, len(order))] {
			address, err := b.addPort(guest, s, firstGuest+place, host.routes.mtu)
			if !errors.Is(err, ErrExhausted) {
				return lease{address: address, segment: s}, err
			}
		}
	}
	return lease{}, ErrExhausted
}

// addPort makes the guest's veth pair, whose name stands for the address at a place in the segment's subnet.
// It returns ErrExhausted if another guest has that.
func (b *Bridge) addPort(guest Guest, s segment, place, mtu int) (netip.Addr, error) {
	address := nth(s.subnet, place)
	port := netlink.NewVeth(netlink.NewLinkAttrs())
	port.Name = fmt.Sprintf("%s%04x", b.name, s.number*segmentSize+place)
	port.MTU = mtu
	port.PeerName = guestLink
	port.PeerNamespace = netlink.NsPid(guest.PID)
	port.PeerHardwareAddr = hardwareAddress(address)
	port.NumTxQueues, port.NumRxQueues = 1, 1
	if err := netlink.LinkAdd(port); errors.Is(err, unix.EEXIST) {
		return netip.Addr{}, ErrExhausted
	} else if err != nil {
		return netip.Addr{}, fmt.Errorf("add a veth pair: %w", err)
	}
	if err := s.join(port, address, b.portAlias(guest.ID)); err != nil {
		return netip.Addr{}, errors.Join(fmt.Errorf("join bridge %s: %w", s.name, err), netlink.LinkDel(port))
	}
	return address, nil
}

// hardwareAddress is the same for each guest that gets an address, so the host's entry for that stays true.
func hardwareAddress(address netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x6e}, address.AsSlice()...)
}

// join raises the port last, so that it never carries a frame while it is not isolated.
func (s segment) join(port netlink.Link, address netip.Addr, alias string) error {
	if err := netlink.LinkAddAltName(port, alias); err != nil {
		return err
	}
	if err := disableIPv6(port.Attrs().Name); err != nil {
		return err
	}
	if err := netlink.LinkSetMaster(port, s.link); err != nil {
		return err
	}
	if err := netlink.LinkSetIsolated(port, true); err != nil {
		return err
	}
	if err := pinToPort(port, hardwareAddress(address)); err != nil {
		return err
	}
	if err := pinNeighbour(s.link, address, hardwareAddress(address)); err != nil {
		return err
	}
	return netlink.LinkSetUp(port)
}

// configure sets up the guest's end.
func (l lease) configure(pid int) error {
	err := inNamespace(pid, func() error {
		link, err := netlink.LinkByName(guestLink)
		if err != nil {
			return err
		}
		if err := disableIPv6(guestLink); err != nil {
			return err
		}
		subnet := l.segment.subnet
		if err := netlink.AddrAdd(link, netlinkAddr(netip.PrefixFrom(l.address, subnet.Bits()))); err != nil {
			return err
		}
		if err := netlink.LinkSetUp(link); err != nil {
			return err
		}
		if err := pinNeighbour(link, gateway(subnet), l.segment.link.Attrs().HardwareAddr); err != nil {
			return err
		}
		return netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: gateway(subnet).AsSlice()})
	})
	if err != nil {
		return fmt.Errorf("set up the sandbox's %s: %w", guestLink, err)
	}
	return nil
}
