package relay

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/egress"
)

// upstream is a connection that the relay has made for the sandbox.
type upstream struct {
	*net.TCPConn
	relay  *relay
	remote netip.AddrPort
	toHost bool
}

// isAllowedBy adds to the guard what a sandbox's own firewall would refuse: the host's public addresses.
func (u *upstream) isAllowedBy(rules *rules) bool {
	address := u.remote.Addr()
	opens := func(prefix netip.Prefix) bool { return prefix.Contains(address) }
	if u.toHost && !slices.ContainsFunc(rules.policy.AllowPrivate, opens) {
		return false
	}
	return rules.addresses.Check(address.String(), u.remote) == nil
}

func (u *upstream) Close() error {
	u.relay.mutex.Lock()
	defer u.relay.mutex.Unlock()
	if u.relay.upstream[u] {
		delete(u.relay.upstream, u)
		u.relay.upstreamSlots.giveBack()
	}
	return u.TCPConn.Close()
}

// upstreamDialer is the guard's. It dials from the host's network, where more is in reach than from a sandbox's.
type upstreamDialer struct{ relay *relay }

func (d upstreamDialer) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	r := d.relay
	remote, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	isHost, isGuest, err := r.locate(remote.Addr())
	if err != nil {
		return nil, err
	}
	conn := &upstream{relay: r, remote: remote, toHost: isHost}
	refusal := &egress.BlockedError{Target: "its address", Reason: "it is the host's or another sandbox's"}
	neverOpen := isGuest || remote.Addr().IsLoopback() || remote.Addr().IsUnspecified()
	if neverOpen || !conn.isAllowedBy(r.rules.Load()) {
		return nil, refusal
	}
	if !r.upstreamSlots.take() {
		return nil, errors.New("the sandbox has too many connections")
	}
	conn.TCPConn, err = new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, remote)
	if err != nil {
		r.upstreamSlots.giveBack()
		return nil, err
	}
	r.mutex.Lock()
	r.upstream[conn] = true
	r.mutex.Unlock()
	if !conn.isAllowedBy(r.rules.Load()) { // an update came while it connected
		conn.Close()
		return nil, refusal
	}
	return conn, nil
}
