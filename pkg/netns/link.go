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

func netlinkAddr(address netip.Prefix) *netlink.Addr {
	return &netlink.Addr{IPNet: &net.IPNet{IP: address.Addr().AsSlice(), Mask: net.CIDRMask(address.Bits(), 32)}}
}
