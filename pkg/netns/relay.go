package netns

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// This file has what a relay needs: a process on the host that takes the connections which a Restriction diverts.

// relayAddress is on a guest's loopback, where no program expects to have it.
func relayAddress() netip.Addr { return netip.AddrFrom4([4]byte{127, 78, 83, 1}) }

// RelaySockets opens a TCP listener and a UDP socket in the namespace of a process. The caller closes them.
func RelaySockets(pid int) (tcp, udp *os.File, err error) {
	tcp, err = bindInGuest(pid, unix.SOCK_STREAM)
	if err != nil {
		return nil, nil, err
	}
	udp, err = bindInGuest(pid, unix.SOCK_DGRAM)
	if err != nil {
		tcp.Close()
		return nil, nil, err
	}
	return tcp, udp, nil
}

func bindInGuest(pid, kind int) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = replaceSocket(uintptr(fd), socketKind{family: unix.AF_INET, kind: uintptr(kind)}, pid)
	if err == nil {
		err = bindRelayPort(fd)
	}
	if err == nil && kind == unix.SOCK_STREAM {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("listen in the sandbox's network: %w", err)
	}
	return os.NewFile(uintptr(fd), "relay socket"), nil
}

// bindRelayPort prefers one port, since the kernel goes on diverting a UDP flow to where it first did.
func bindRelayPort(fd int) error {
	const usualPort = 61053 // above those that the kernel picks
	err := unix.Bind(fd, &unix.SockaddrInet4{Addr: relayAddress().As4(), Port: usualPort})
	if errors.Is(err, unix.EADDRINUSE) {
		return unix.Bind(fd, &unix.SockaddrInet4{Addr: relayAddress().As4()})
	}
	return err
}

// NameServers returns those of the guest that a process is in, in the host's order as far as it still has them.
func NameServers(pid int) ([]netip.Addr, error) {
	guard, err := openGuard(pid)
	if err != nil {
		return nil, explain(err)
	}
	defer guard.close()
	found, _ := hostDNS() // it only gives the order
	servers := slices.DeleteFunc(found.servers, func(server netip.Addr) bool {
		return !guard.nameServers.Contains(server)
	})
	for _, span := range guard.nameServers.Ranges() {
		for server := span.From(); span.Contains(server); server = server.Next() {
			if !slices.Contains(servers, server) {
				servers = append(servers, server)
			}
		}
	}
	return servers, nil
}

// Locate says whether an address is at this moment the host's own, or on the bridge of any root.
func Locate(address netip.Addr) (isHost, isGuest bool, err error) {
	routes, err := netlink.RouteGet(address.AsSlice())
	if err != nil {
		return false, false, err
	}
	if len(routes) == 0 {
		return false, false, unix.ENETUNREACH
	}
	if routes[0].Type != unix.RTN_UNICAST {
		return true, false, nil
	}
	link, err := netlink.LinkByIndex(routes[0].LinkIndex)
	if err != nil {
		return false, false, err
	}
	return false, strings.HasPrefix(link.Attrs().Name, linkPrefix), nil
}
