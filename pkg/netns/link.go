package netns

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// findLink returns nil if there is no link of that name.
func findLink(name string) (netlink.Link, error) {
	link, err := netlink.LinkByName(name)
	if _, missing := errors.AsType[netlink.LinkNotFoundError](err); missing {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look up link %s: %w", name, err)
	}
	return link, nil
}

func deleteLink(name string) error {
	link, err := findLink(name)
	if link == nil {
		return err
	}
	err = netlink.LinkDel(link)
	if err != nil && !errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("delete link %s: %w", link.Attrs().Name, err)
	}
	return nil
}

// linkNames reads a folder, which costs far less than a netlink dump of hundreds of links.
func linkNames() ([]string, error) {
	dir, err := os.Open("/proc/sys/net/ipv4/conf")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}

func forwardingPath(link string) string { return "/proc/sys/net/ipv4/conf/" + link + "/forwarding" }

func forwards(link string) (bool, error) {
	value, err := os.ReadFile(forwardingPath(link))
	return strings.TrimSpace(string(value)) != "0", err
}

func setForwarding(link string, on bool) error {
	value := "0"
	if on {
		value = "1"
	}
	return os.WriteFile(forwardingPath(link), []byte(value), 0)
}

// disableIPv6 keeps a link from getting a link-local address, which the IPv4 rules would not cover.
func disableIPv6(link string) error {
	err := os.WriteFile("/proc/sys/net/ipv6/conf/"+link+"/disable_ipv6", []byte("1"), 0)
	if errors.Is(err, fs.ErrNotExist) { // the kernel has no IPv6, or the MTU is too small for it
		return nil
	}
	return err
}

// pinNeighbour spares a link ARP for an address. The entries that ARP makes share one table with all namespaces,
// which holds 1024 by default, and each guest would take two. Permanent ones do not count.
func pinNeighbour(link netlink.Link, address netip.Addr, hardware net.HardwareAddr) error {
	return netlink.NeighSet(&netlink.Neigh{
		LinkIndex: link.Attrs().Index, IP: address.AsSlice(), HardwareAddr: hardware, State: netlink.NUD_PERMANENT,
	})
}

// pinToPort has a bridge send the port the frames for one hardware address, and none for an address that it does
// not know. Without ARP, it would not know a guest that has been silent, and would copy its frames to every port.
func pinToPort(port netlink.Link, hardware net.HardwareAddr) error {
	if err := netlink.LinkSetFlood(port, false); err != nil {
		return err
	}
	const static = netlink.NUD_NOARP // to a bridge, a permanent address is one of the host's own
	return netlink.NeighSet(&netlink.Neigh{
		LinkIndex: port.Attrs().Index, Family: unix.AF_BRIDGE, Flags: netlink.NTF_MASTER,
		HardwareAddr: hardware, State: static,
	})
}

func netlinkAddr(address netip.Prefix) *netlink.Addr {
	return &netlink.Addr{IPNet: &net.IPNet{IP: address.Addr().AsSlice(), Mask: net.CIDRMask(address.Bits(), 32)}}
}
