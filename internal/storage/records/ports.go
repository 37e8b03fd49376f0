package records

import (
	"fmt"
	"math"
	"net/netip"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
)

// maxPorts is how many listeners one message can take to the relay.
const maxPorts = 64

// Port is the stored form of a sandbox.Port. A HostPort of 0 stays so, whichever port is picked.
type Port struct {
	Address  netip.Addr `json:"address"`
	HostPort int        `json:"hostPort"`
	Port     int        `json:"port"`
}

// Host returns the host's end.
func (p Port) Host() netip.AddrPort { return netip.AddrPortFrom(p.Address, uint16(p.HostPort)) }

// String is the form that --publish takes.
func (p Port) String() string { return fmt.Sprintf("%s:%d", p.Host(), p.Port) }

// CheckPorts refuses published ports that are malformed, too many, or at the same place on the host.
func CheckPorts(ports []Port) error {
	if len(ports) > maxPorts {
		return errkind.Errorf(errkind.ErrInvalid, "%d published ports are over the limit of %d", len(ports), maxPorts)
	}
	taken := map[netip.AddrPort]bool{}
	for _, port := range ports {
		switch {
		case port.Port < 1 || port.HostPort < 0 || max(port.Port, port.HostPort) > math.MaxUint16:
			return errkind.Errorf(errkind.ErrInvalid, "cannot publish %d:%d; use ports from 1 to %d, "+
				"or 0 for a free one of the host", port.HostPort, port.Port, math.MaxUint16)
		case !port.Address.IsValid() || port.Address.Zone() != "" || port.Address.IsMulticast():
			return errkind.Errorf(errkind.ErrInvalid, "cannot publish on %s; use an address of the host", port.Address)
		case port.HostPort != 0 && taken[port.Host()]:
			return errkind.Errorf(errkind.ErrInvalid, "%s is published twice; give each port its own", port.Host())
		}
		taken[port.Host()] = true
	}
	return nil
}
