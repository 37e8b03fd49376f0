package netns

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

const guestLink = "eth0"

// lease is an address that a guest holds for as long as its veth pair exists.
type lease struct {
	address netip.Prefix
	policy  policy
}

// portAlias is a second name for a guest's port, by which Detach finds it. The
// first name will not do, as it passes to whoever gets the address next.
func (b *Bridge) portAlias(id string) string { return b.name + "-sandbox-" + id }

func (b *Bridge) lease(guest Guest, nameServers *netipx.IPSet) (leased lease, err error) {
	err = b.whileEnsured(func(host ensured) error {
		address, err := b.addPort(guest, host)
		if err != nil {
			return err
		}
		leased.address = netip.PrefixFrom(address, host.subnet.Bits())
		leased.policy = newPolicy(guest, host.routes, bridgeNeighbours(host.subnet), nameServers)
		return b.setTrusted(host.firewall, address, leased.policy.opensPublicHostAddress())
	})
	return leased, err
}

// ensured is the host's side of a bridge that is complete.
type ensured struct {
	bridge   netlink.Link
	subnet   netip.Prefix
	routes   hostRoutes
	firewall *nftables.Conn
}

// whileEnsured takes the lock, makes whatever part of the bridge is missing, and calls do.
func (b *Bridge) whileEnsured(do func(ensured) error) error {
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
	host.firewall, err = nftables.New(nftables.AsLasting())
	if err != nil {
		return fmt.Errorf("set up nftables: %w", err)
	}
	defer closeLater(host.firewall)
	host.bridge, host.subnet, err = b.ensure(host.firewall, host.routes)
	if err != nil {
		return err
	}
	return do(host)
}

// addPort makes the guest's veth pair, and returns the address that its name stands for.
func (b *Bridge) addPort(guest Guest, on ensured) (netip.Addr, error) {
	subnet := on.subnet
	// A random start finds a free address at once, and seldom one whose
	// connections the host still tracks for an earlier guest.
	count := guestCount(subnet)
	start := rand.IntN(count)
	for i := range count {
		host := firstGuest + (start+i)%count
		address := nth(subnet, host)
		port := netlink.NewVeth(netlink.NewLinkAttrs())
		port.Name = fmt.Sprintf("%s%04x", b.name, host)
		port.MTU = on.routes.mtu
		port.PeerName = guestLink
		port.PeerNamespace = netlink.NsPid(guest.PID)
		// One hardware address for each IP address keeps the host's ARP cache true.
		port.PeerHardwareAddr = append(net.HardwareAddr{0x02, 0x6e}, address.AsSlice()...)
		port.NumTxQueues, port.NumRxQueues = 1, 1
		if err := netlink.LinkAdd(port); errors.Is(err, unix.EEXIST) {
			continue
		} else if err != nil {
			return netip.Addr{}, fmt.Errorf("add a veth pair: %w", err)
		}
		if err := joinBridge(port, on.bridge, b.portAlias(guest.ID)); err != nil {
			return netip.Addr{}, errors.Join(fmt.Errorf("join bridge %s: %w", b.name, err), netlink.LinkDel(port))
		}
		return address, nil
	}
	return netip.Addr{}, fmt.Errorf(
		"%w in %s, which holds %d; remove or stop a sandbox, set %s to a larger subnet, or use --network none",
		ErrExhausted, subnet, count, SubnetVariable)
}

// joinBridge raises the port last, so that it never carries a frame while it is not isolated.
func joinBridge(port, bridge netlink.Link, alias string) error {
	if err := netlink.LinkAddAltName(port, alias); err != nil {
		return err
	}
	if err := disableIPv6(port.Attrs().Name); err != nil {
		return err
	}
	if err := netlink.LinkSetMaster(port, bridge); err != nil {
		return err
	}
	if err := netlink.LinkSetIsolated(port, true); err != nil {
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
		if err := netlink.AddrAdd(link, netlinkAddr(l.address)); err != nil {
			return err
		}
		if err := netlink.LinkSetUp(link); err != nil {
			return err
		}
		via := gateway(l.address.Masked())
		return netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: via.AsSlice()})
	})
	if err != nil {
		return fmt.Errorf("set up the sandbox's %s: %w", guestLink, err)
	}
	return nil
}
