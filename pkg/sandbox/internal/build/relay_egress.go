package build

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"reflect"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/relayproto"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
)

// syncEgress gives the relay the policy of the record, and the sandbox's firewall the restriction that goes with it.
func (b *Build) syncEgress(ctx context.Context, agentPID int) error {
	want := b.Record.Settings
	roots, err := b.writeTrustedRoots()
	if err != nil {
		return err
	}
	state, err := b.findRelay(ctx)
	if err == nil && (want.RelaysEgress() || state.TCPPort != 0) {
		state, err = b.sendEgress(ctx, agentPID, state, roots)
	}
	if err != nil && (want.NeedsRelay() || !errors.Is(err, errNoRelay)) {
		return err
	}
	restricts := want.RelaysEgress() || len(want.DenyNet) > 0
	if want.Network != records.NetworkBridge || !restricts && !exists(b.path(restrictedFile)) {
		return nil
	}
	policy, err := want.Policy()
	if err != nil {
		return err
	}
	if err := os.WriteFile(b.path(restrictedFile), nil, 0o600); err != nil {
		return err
	}
	return netns.Restrict(agentPID, restrictionOf(policy, state))
}

func (b *Build) sendEgress(
	ctx context.Context, agentPID int, state relayproto.State, roots []byte,
) (_ relayproto.State, err error) {
	wanted := relayproto.Egress{Settings: b.Record.Settings.OnlyEgress(), Roots: roots}
	wanted.NameServers, err = netns.NameServers(agentPID)
	if err != nil {
		return state, err
	}
	var sockets []*os.File
	if state.TCPPort == 0 {
		tcp, udp, err := netns.RelaySockets(agentPID)
		if err != nil {
			return state, err
		}
		sockets = []*os.File{tcp, udp}
	}
	defer agentproto.CloseAll(sockets)
	return b.askRelay(ctx, relayproto.Request{Egress: &wanted}, sockets...)
}

// restrictionOf leaves addresses to the kernel, and sends the relay what needs a name or a secret.
func restrictionOf(policy egress.Policy, relay relayproto.State) netns.Restriction {
	r := netns.Restriction{
		Closed: policy.Allow != nil, Denied: policy.Deny,
		RelayDNS: policy.Allow != nil || len(policy.Secrets) > 0, RelayTCP: relay.TCPPort, RelayUDP: relay.UDPPort,
	}
	if !r.Closed && relay.TCPPort != 0 { // commands may also hold stand-ins from before an update
		r.Relayed = append(r.Relayed, netns.Destination{Prefix: relayproto.StandIns()})
	}
	for _, target := range policy.Allow {
		addresses := target.Prefix()
		if target.Name() == egress.AnyHost {
			addresses = netip.PrefixFrom(netip.IPv4Unspecified(), 0)
		}
		if addresses.IsValid() {
			r.Direct = append(r.Direct, netns.Destination{Prefix: addresses, Port: target.Port()})
		}
		if target.Name() != "" {
			r.Relayed = append(r.Relayed, standInsOf(target.Name(), policy.Allow)...)
		}
	}
	for _, secret := range policy.Secrets {
		for _, host := range secret.Hosts() {
			if host.Prefix().IsValid() && policy.Lists(host.Prefix().Addr().String(), host.Port()) {
				r.Relayed = append(r.Relayed, netns.Destination{Prefix: host.Prefix(), Port: host.Port()})
			}
		}
	}
	return r
}

// standInsOf returns the block of a name or a pattern, with each port that the list allows for it.
func standInsOf(name string, list egress.Allowlist) (destinations []netns.Destination) {
	block := relayproto.BlockOf(name)
	for _, target := range list {
		if target.CoversName(name) {
			destinations = append(destinations, netns.Destination{Prefix: block, Port: target.Port()})
		}
	}
	return destinations
}

// setNetwork is the step of an update for ports, the network and the egress policy.
func (u update) setNetwork(ctx context.Context) error {
	old, wanted := u.from.Record.Settings, u.to.Record.Settings
	if sameReach(old, wanted) && slices.Equal(old.Publish, wanted.Publish) {
		return nil
	}
	b := u.to
	agent, live := b.liveAgent()
	if !live {
		return b.unlessEnded(b.errNoAgent())
	}
	if err := b.markRelayUnready(); err != nil {
		return err
	}
	if _, err := b.host.RemoveLeftovers(ctx, b.Entry, u.from.Record, agentproto.StatusRebuilt); err != nil {
		return err
	}
	if _, err := b.syncPorts(ctx); err != nil { // first, since a port in use must cut no connection
		return b.unlessEnded(err)
	}
	// Whichever of the two closes more goes first, so that nothing is open in between that neither setting opens.
	restrictFirst := wanted.Network == records.NetworkBridge && (agent.Address == "" || wanted.AllowHosts != nil)
	steps := []func() error{
		func() error { return b.changeNetworkFrom(ctx, old) },
		func() error { return b.unlessEnded(b.syncEgress(ctx, agent.PID)) },
	}
	if restrictFirst {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return b.markRelayReady()
}

func sameReach(a, b records.Settings) bool { return reflect.DeepEqual(a.OnlyEgress(), b.OnlyEgress()) }

func (b *Build) changeNetworkFrom(ctx context.Context, old records.Settings) error {
	wanted := b.Record.Settings
	if old.Network == wanted.Network && slices.Equal(old.AllowPrivateNet, wanted.AllowPrivateNet) {
		return nil
	}
	return b.changeNetwork(ctx)
}
