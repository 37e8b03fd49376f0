package relay

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/loopback"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"golang.org/x/sys/unix"
)

const (
	// openingPatience is how long the dial to a bound host waits for the client to speak, which makes it needless.
	openingPatience = 250 * time.Millisecond
	// sendPatience is how long after a dial the client's first bytes may take to go out.
	sendPatience = 20 * time.Millisecond
	flushTimeout = 2 * time.Second
)

// outbound is a connection of the sandbox to a host.
type outbound struct {
	client *net.TCPConn
	host   string
	port   uint16
	cancel context.CancelFunc

	// The relay's mutex guards these.
	askedFor   string // the host that its hello or its latest request names, if any
	terminated bool
}

func (o *outbound) isAllowedBy(rules *rules) bool {
	if o.terminated && !rules.binds(o.host, o.port) {
		return false
	}
	// One address often serves many names, and this keeps an allowed one from opening the others.
	if o.askedFor != "" && egress.IsHostName(o.host) && !rules.policy.Lists(o.askedFor, o.port) {
		return false
	}
	return rules.policy.Lists(o.host, o.port)
}

func (o *outbound) cut() {
	o.cancel()
	loopback.Abort(o.client)
}

// admit makes a change to a connection, and keeps it among those that an update judges, if it is allowed.
func (r *relay) admit(o *outbound, change func()) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	change()
	if !o.isAllowedBy(r.rules.Load()) {
		r.blocked.Add(1)
		o.cut()
		return false
	}
	r.outbound[o] = true
	return true
}

func (r *relay) forget(o *outbound) {
	o.cancel()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.outbound, o)
}

func (r *relay) serveOutbound(client *net.TCPConn) {
	wanted, err := originalDestination(client)
	if err != nil {
		loopback.Abort(client)
		return
	}
	if wanted.Port() == dnsPort {
		r.serveDNSOverTCP(client)
		return
	}
	loopback.ResetOnClose(client, true)
	ctx, cancel := context.WithCancel(context.Background())
	o := &outbound{client: client, host: r.standIns.hostAt(wanted.Addr()), port: wanted.Port(), cancel: cancel}
	defer r.forget(o)
	if r.admit(o, func() {}) {
		r.carry(ctx, o)
	}
}

// carry lets the server speak first, as in SSH and SMTP, but sends it nothing until the client's opening is judged.
func (r *relay) carry(ctx context.Context, o *outbound) {
	var first opening
	var err error
	opened := make(chan struct{})
	go func() {
		defer close(opened)
		first, err = readOpening(o.client, o.port)
	}()
	if r.rules.Load().binds(o.host, o.port) {
		select {
		case <-opened:
			if err == nil && r.mustTerminate(o, first) {
				r.terminate(o, first)
				return
			}
		case <-time.After(openingPatience):
		}
	}

	server, dialErr := r.dial(ctx, o)
	if dialErr != nil {
		o.cut()
		return
	}
	loopback.ResetOnClose(server, true)
	defer server.Close()
	defer context.AfterFunc(ctx, func() { loopback.Abort(server) })()
	replies := &detachable{TCPConn: o.client}
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		_ = loopback.Forward(replies, server)
	}()
	<-opened
	switch {
	case err != nil:
		o.cut()
	case r.mustTerminate(o, first):
		replies.detached.Store(true)
		server.Close()
		r.terminate(o, first)
	case r.admit(o, func() { o.askedFor = first.host }):
		r.forward(o, server, first)
	}
	<-replied
}

// forward sends the server what the client says. Plain HTTP to a name is judged again at each request.
func (r *relay) forward(o *outbound, server loopback.Stream, first opening) {
	client := first.before(o.client)
	if first.isTLS || !egress.IsHostName(o.host) {
		_ = loopback.Forward(server, client)
		return
	}
	allows := func(host string) bool { return r.admit(o, func() { o.askedFor = host }) }
	if forwardRequests(server, client, allows) != nil {
		o.cut()
		return
	}
	loopback.Finish(server)
}

func (r *relay) dial(ctx context.Context, o *outbound) (loopback.Stream, error) {
	r.dialing.Add(1)
	conn, err := r.rules.Load().guard.DialContext(ctx, "tcp4", net.JoinHostPort(o.host, strconv.Itoa(int(o.port))))
	time.AfterFunc(sendPatience, func() { r.dialing.Add(-1) })
	if _, isBlocked := errors.AsType[*egress.BlockedError](err); isBlocked {
		r.blocked.Add(1)
	}
	if err != nil {
		return nil, err
	}
	return conn.(*upstream), nil
}

// flush is for a sandbox that is about to end. A command sees its connection made at once, and may write and exit
// before the relay has reached the host.
func (r *relay) flush() {
	deadline := time.Now().Add(flushTimeout)
	for r.dialing.Load() > 0 && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

// detachable is a client that can be taken from its server without being closed with it.
type detachable struct {
	*net.TCPConn
	detached atomic.Bool
}

func (d *detachable) SetLinger(seconds int) error {
	if d.detached.Load() {
		return nil
	}
	return d.TCPConn.SetLinger(seconds)
}

func (d *detachable) Close() error {
	if d.detached.Load() {
		return io.ErrClosedPipe
	}
	return d.TCPConn.Close()
}

// originalDestination returns where a connection was going before the firewall diverted it.
func originalDestination(conn *net.TCPConn) (netip.AddrPort, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return netip.AddrPort{}, err
	}
	// The answer is a sockaddr_in, for which the library has no call. This structure is large enough.
	var answer *unix.IPv6Mreq
	controlErr := raw.Control(func(fd uintptr) {
		answer, err = unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST)
	})
	if err := errors.Join(err, controlErr); err != nil {
		return netip.AddrPort{}, err
	}
	address := netip.AddrFrom4([4]byte(answer.Multiaddr[4:8]))
	return netip.AddrPortFrom(address, binary.BigEndian.Uint16(answer.Multiaddr[2:4])), nil
}
