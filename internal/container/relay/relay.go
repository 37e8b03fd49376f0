// Package relay carries the traffic of one sandbox that the kernel cannot judge or route alone. It runs on the
// host, and holds sockets on both sides.
//
//   - publish.go forwards the host's ports to the sandbox's loopback.
//   - dns.go answers the sandbox's questions with stand-ins, which stand_ins.go keeps.
//   - outbound.go takes the connections to those. opening.go reads whom they ask for, and upstream.go dials.
//   - terminate.go ends TLS for the hosts that a secret is bound to.
//   - confine.go gives up the rights that none of this needs, since all that it reads is hostile.
//
// The sandbox's firewall sends it that traffic and lets it go nowhere else, so without a relay it stops.
package relay

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/loopback"
	"github.com/nativesandbox/nativesandbox/internal/container/relayproto"
	"golang.org/x/sys/unix"
)

// maxConnections bounds those that come in, and again those that go out.
const maxConnections = 1024

// Locator says whether an address is the host's own, or a sandbox's.
type Locator func(netip.Addr) (isHost, isGuest bool, err error)

type relay struct {
	locate  Locator
	sockets *agentSockets

	inboundSlots, outboundSlots, upstreamSlots slots

	rules    atomic.Pointer[rules]
	standIns standIns
	blocked  atomic.Int64
	dialing  atomic.Int64 // outbound connections whose first bytes may not have gone out

	mutex            sync.Mutex
	tcpPort, udpPort uint16
	listeners        map[netip.AddrPort]net.Listener
	published        map[netip.AddrPort]uint16
	inbound          map[*net.TCPConn]relayproto.Port
	outbound         map[*outbound]bool
	upstream         map[*upstream]bool
}

// Run serves on the descriptors of relayproto until the sandbox's agent ends.
func Run(locate Locator) error {
	listening, err := unix.GetsockoptInt(relayproto.ListenerFD, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
	if err != nil || listening == 0 {
		return errors.New("only nativesandbox starts this program")
	}
	r := &relay{
		locate:        locate,
		sockets:       newAgentSockets(agentproto.NewConn(relayproto.AgentFD)),
		inboundSlots:  make(slots, maxConnections),
		outboundSlots: make(slots, maxConnections),
		upstreamSlots: make(slots, 2*maxConnections), // some are idle in a pool, or lose a race to connect
		listeners:     map[netip.AddrPort]net.Listener{},
		inbound:       map[*net.TCPConn]relayproto.Port{},
		outbound:      map[*outbound]bool{},
		upstream:      map[*upstream]bool{},
	}
	if err := unix.SetNonblock(relayproto.ListenerFD, false); err != nil {
		return err
	}
	go r.serveHost()
	r.sockets.receive()
	return nil
}

func (r *relay) serveHost() {
	for {
		fd, _, err := unix.Accept4(relayproto.ListenerFD, unix.SOCK_CLOEXEC)
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		r.answerHost(agentproto.NewConn(fd))
	}
}

// answerHost takes one request at a time, so that one of a call that was killed cannot overtake a later one.
func (r *relay) answerHost(conn *agentproto.Conn) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	var request relayproto.Request
	files, err := conn.Receive(&request)
	if err != nil {
		return // it only looked whether the relay is there
	}
	err = r.act(request, files)
	agentproto.CloseAll(files)

	r.mutex.Lock()
	state := relayproto.State{
		Version: relayproto.Version, Listeners: slices.Collect(maps.Keys(r.listeners)),
		TCPPort: r.tcpPort, UDPPort: r.udpPort, Blocked: r.blocked.Load(),
	}
	r.mutex.Unlock()
	if err != nil {
		state.Failure = err.Error()
	}
	_ = conn.Send(state)
}

func (r *relay) act(request relayproto.Request, files []*os.File) error {
	if request.Version != relayproto.Version {
		return fmt.Errorf("it speaks version %d", relayproto.Version)
	}
	if request.Flush {
		r.flush()
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch {
	case request.Egress != nil:
		return r.setEgress(*request.Egress, files)
	case request.Publish != nil:
		return r.publish(request.Publish, files)
	}
	r.release(request.Release)
	return nil
}

// slots bounds how many of something there are at once.
type slots chan struct{}

func (s slots) take() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) giveBack() { <-s }

// acceptPause is the wait after running out of descriptors or memory.
const acceptPause = 10 * time.Millisecond

// acceptAll serves each connection that there is room for, and resets the others, until the listener closes.
func acceptAll(listener net.Listener, room slots, serve func(*net.TCPConn)) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		case !room.take():
			loopback.Abort(conn)
		default:
			go func() {
				defer room.giveBack()
				defer conn.Close()
				serve(conn.(*net.TCPConn))
			}()
		}
	}
}

// addressOf is for a TCP socket.
func addressOf(address net.Addr) netip.AddrPort {
	found := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(found.Addr().Unmap(), found.Port())
}
