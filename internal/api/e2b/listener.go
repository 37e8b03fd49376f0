package e2b

import (
	"net"
	"net/netip"
	"slices"
	"strings"
)

// bridgePrefix starts the name of each link that sandboxes are behind.
const bridgePrefix = "nsb"

// addressesOf lists those by which a sandbox might reach a listener. None reaches the host's loopback.
func addressesOf(listener net.Addr) ([]netip.Addr, error) {
	bound := listener.(*net.TCPAddr).AddrPort().Addr().Unmap()
	addresses := []netip.Addr{bound}
	if bound.IsUnspecified() {
		ranges, err := rangesOfLinks(func(link string) bool { return !strings.HasPrefix(link, bridgePrefix) })
		if err != nil {
			return nil, err
		}
		addresses = nil
		for _, prefix := range ranges {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return slices.DeleteFunc(addresses, netip.Addr.IsLoopback), nil
}

func rangesOfLinks(isWanted func(link string) bool) (ranges []netip.Prefix, err error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, link := range links {
		isSandboxPort := strings.HasPrefix(link.Name, bridgePrefix) && len(link.Name) > len("nsb01234567")
		if isSandboxPort || !isWanted(link.Name) {
			continue
		}
		addresses, _ := link.Addrs() // a link that has just gone has none
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				ranges = append(ranges, prefix)
			}
		}
	}
	return ranges, nil
}

// closedToSandboxes hangs up on connections from a bridge, which come and go while the server runs. A sandbox's
// own guard lets such a one out only if the operator has opened a range that holds an address of the host.
type closedToSandboxes struct {
	net.Listener
	opened []netip.Prefix
}

func (l closedToSandboxes) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || !l.isFromSandbox(conn) {
			return conn, err
		}
		conn.Close()
	}
}

func (l closedToSandboxes) isFromSandbox(conn net.Conn) bool {
	local := conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	remote := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	if local.IsLoopback() || !holds(l.opened, local) {
		return false
	}
	bridges, err := rangesOfLinks(func(link string) bool { return strings.HasPrefix(link, bridgePrefix) })
	return err != nil || holds(bridges, remote)
}

func holds(ranges []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}
