// Package netns connects a sandbox's network namespace to the outside:
//
//	bridge, err := netns.NewBridge(stateRoot, "")
//	if err != nil { ... }
//	address, err := bridge.Attach(ctx, netns.Guest{ID: id, PID: pid})
//	if err != nil { ... }
//	defer bridge.Detach(id)
//
// A namespace that is never attached is the network "none".
//
// An attached guest reaches the public internet and its name servers. A guard
// refuses the rest: firewall rules in the guest's own namespace, which hold as
// long as its processes have neither CAP_NET_ADMIN nor CAP_NET_RAW there.
// Restrict narrows that, and can divert connections to a relay on the host.
//
// The package stores nothing on disk. A lease is a link named after its
// address, so the kernel refuses to give one out twice and takes it back when
// the namespace ends. For a caller other than root there is no bridge, and
// slirp4netns carries each guest's traffic.
package netns

import "errors"

var (
	// ErrUnsupported means that this host lacks something that a bridge needs.
	ErrUnsupported = errors.New("cannot set up the bridge network")
	// ErrExhausted means that every address of the subnet is in use.
	ErrExhausted = errors.New("no free address")
)

// Variables that configure the network.
const (
	// SubnetVariable names the bridge's subnet, such as 10.50.0.0/24.
	SubnetVariable = "NATIVESANDBOX_SUBNET"
	// DNSVariable lists name servers, with commas, to use in place of the host's.
	DNSVariable = "NATIVESANDBOX_DNS"
)
