package mcpserver

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// describeNetwork tells an agent what it can reach, so that it does not take a refusal for a fault to work around.
func describeNetwork(info sandbox.Info) string {
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	switch {
	case info.Limits.Network == sandbox.NetworkNone, info.AllowHosts != nil && len(info.AllowHosts) == 0:
		say("It has no network, so nothing can be downloaded.")
	case info.AllowHosts != nil:
		say("It can reach only these hosts: %s.", strings.Join(info.AllowHosts, ", "))
	default:
		say("It can reach the network.")
	}
	for _, secret := range info.Secrets {
		say("$%s works as a credential in the headers of HTTPS requests to %s, and nowhere else.",
			secret.Name, strings.Join(secret.Hosts, ", "))
	}
	for _, port := range info.Ports {
		say("The user reaches a server on its port %d at %s.",
			port.Port, netip.AddrPortFrom(port.Address, uint16(port.HostPort)))
	}
	return strings.Join(sentences, " ")
}
