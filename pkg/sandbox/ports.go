package sandbox

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// Port publishes a TCP port of a sandbox's loopback on the host, whatever the sandbox's network.
type Port struct {
	// Address is the host's. The default is 127.0.0.1, and 0.0.0.0 opens the port to other machines.
	Address netip.Addr `json:"address"`
	// HostPort 0 picks a free one, which Info shows. It stays the same for as long as it is free at each start.
	HostPort int `json:"hostPort"`
	Port     int `json:"port"`
}

// String is the form that ParsePort reads.
func (p Port) String() string { return p.stored().String() }

// ParsePort reads [ADDRESS:]HOSTPORT:PORT, with an IPv6 address in brackets. Without a HOSTPORT, one is picked.
func ParsePort(text string) (Port, error) {
	malformed := errorOf(ErrInvalid, "cannot publish %.80q; write [ADDRESS:]HOSTPORT:PORT, like 8080:80", text)
	rest, protocol, hasProtocol := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "/")
	if hasProtocol && protocol != "tcp" {
		return Port{}, errorOf(ErrInvalid, "cannot publish %.80q; only TCP ports can be", text)
	}
	rest, port := cutLastField(rest)
	address, hostPort := cutLastField(rest)
	number, err := strconv.ParseUint(port, 10, 16)
	hostNumber, hostErr := strconv.ParseUint(cmp.Or(hostPort, "0"), 10, 16)
	if err != nil || hostErr != nil || number == 0 {
		return Port{}, malformed
	}
	parsed := Port{HostPort: int(hostNumber), Port: int(number)}
	if address == "" || address == "localhost" {
		return parsed, nil
	}
	host, err := netip.ParseAddrPort(address + ":0")
	if err != nil {
		return Port{}, malformed
	}
	parsed.Address = host.Addr()
	return parsed, nil
}

func cutLastField(text string) (before, last string) {
	colon := strings.LastIndexByte(text, ':')
	return text[:max(colon, 0)], text[colon+1:]
}

func (p Port) stored() records.Port {
	p.Address = cmp.Or(p.Address.Unmap(), netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	return records.Port(p)
}

// storedPorts returns a list that is equal for equal sets of ports.
func storedPorts(ports []Port) (stored []records.Port) {
	for _, port := range ports {
		stored = append(stored, port.stored())
	}
	slices.SortFunc(stored, func(a, b records.Port) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), a.Address.Compare(b.Address), cmp.Compare(a.HostPort, b.HostPort))
	})
	return slices.Compact(stored)
}

func publicPorts(stored []records.Port) (ports []Port) {
	for _, port := range stored {
		ports = append(ports, Port(port))
	}
	return ports
}
