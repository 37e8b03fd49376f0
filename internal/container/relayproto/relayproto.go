// Package relayproto is what the host and a sandbox's relay say to each other, over an agentproto.Conn.
// Each connection carries one Request and the State that answers it.
package relayproto

import (
	"net/netip"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// Version changes with any message's meaning.
const Version = 1

// TrustDir, in the folder that every sandbox sees read-only, has a file of certificates for each build with a secret.
// There it can appear while the sandbox runs, and no snapshot holds it. Nothing in it is secret.
const TrustDir = "trust"

// The descriptors that the relay starts with.
const (
	// ListenerFD takes the host's connections.
	ListenerFD = 3
	// AgentFD is a connection on which the agent has been asked for one socket. The relay ends when it does.
	AgentFD = 4
)

// Request sets at most one field besides Version. With none, it only asks for the State.
type Request struct {
	Version int
	// Release closes listeners of published ports, and leaves their connections.
	Release []netip.AddrPort `json:",omitempty"`
	// Publish replaces the published ports. The files are the listeners that the relay does not hold yet.
	Publish []Port `json:",omitzero"`
	// Egress replaces the policy. The files, if any, are those of netns.RelaySockets.
	Egress *Egress `json:",omitempty"`
	// Flush waits a moment for the outbound connections that are still being made.
	Flush bool `json:",omitempty"`
}

// Port is one that is published.
type Port struct {
	Host netip.AddrPort
	Port uint16
}

// Egress is what the sandbox may reach.
type Egress struct {
	// Settings has only those that make up its Policy, and its Trust.
	Settings    records.Settings
	NameServers []netip.Addr
	// Roots are the authorities, in PEM, that vouch for the hosts to which a secret is bound.
	Roots []byte
}

// State is what the relay holds once it has acted on a Request.
type State struct {
	Version   int
	Failure   string `json:",omitempty"`
	Listeners []netip.AddrPort
	// TCPPort and UDPPort are those of its sockets in the sandbox, or 0 if it has none.
	TCPPort, UDPPort uint16
	// Blocked counts the look-ups and connections that it has refused.
	Blocked int64
}
