package relay

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/loopback"
	"github.com/nativesandbox/nativesandbox/internal/container/relayproto"
)

// inboundTimeout bounds the wait for a server in the sandbox whose queue is full.
const inboundTimeout = 30 * time.Second

// publish replaces the published ports, and cuts the connections of those that go. It needs the mutex.
func (r *relay) publish(ports []relayproto.Port, files []*os.File) error {
	r.published = map[netip.AddrPort]uint16{}
	for _, port := range ports {
		r.published[port.Host] = port.Port
	}
	for _, file := range files {
		listener, err := net.FileListener(file)
		if err != nil {
			return err
		}
		address := addressOf(listener.Addr())
		r.listeners[address] = listener
		go acceptAll(listener, r.inboundSlots, func(client *net.TCPConn) { r.serveInbound(client, address) })
	}
	isPublished := func(address netip.AddrPort) bool { return r.published[address] != 0 }
	r.release(slices.DeleteFunc(slices.Collect(maps.Keys(r.listeners)), isPublished))
	for client, port := range r.inbound {
		if !slices.Contains(ports, port) {
			loopback.Abort(client)
		}
	}
	return nil
}

// release needs the mutex.
func (r *relay) release(addresses []netip.AddrPort) {
	for _, address := range addresses {
		if listener, held := r.listeners[address]; held {
			listener.Close()
			delete(r.listeners, address)
		}
	}
}

func (r *relay) serveInbound(client *net.TCPConn, listener netip.AddrPort) {
	r.mutex.Lock()
	port := r.published[listener]
	r.inbound[client] = relayproto.Port{Host: listener, Port: port}
	r.mutex.Unlock()
	defer func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		delete(r.inbound, client)
	}()
	if port == 0 || r.mayBeSandbox(addressOf(client.RemoteAddr()).Addr()) {
		loopback.Abort(client)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), inboundTimeout)
	defer cancel()
	server, err := loopback.Dial(ctx, r.sockets.next, port)
	if err != nil {
		loopback.Abort(client)
		return
	}
	_ = loopback.Join(client, server) // both ends learn of a failure by a reset
}

// mayBeSandbox keeps out another sandbox, even one to which an address of the host has been opened.
func (r *relay) mayBeSandbox(client netip.Addr) bool {
	if client.IsLoopback() {
		return false
	}
	_, isGuest, err := r.locate(client)
	return isGuest || err != nil
}

// agentSockets gets sockets of the sandbox's network from its agent.
type agentSockets struct {
	conn    *agentproto.Conn
	asking  sync.Mutex
	replies chan socketReply
}

type socketReply struct {
	socket *os.File
	err    error
}

func newAgentSockets(conn *agentproto.Conn) *agentSockets {
	return &agentSockets{conn: conn, replies: make(chan socketReply, 1)}
}

// receive returns when the agent has ended.
func (s *agentSockets) receive() {
	for isFirst := true; ; isFirst = false {
		var reply agentproto.Reply
		files, err := s.conn.Receive(&reply)
		if err != nil {
			return
		}
		if isFirst { // the host asked for that one, to make the connection good for nothing else
			agentproto.CloseAll(files)
			continue
		}
		socket, err := loopback.SocketIn(reply, files)
		s.replies <- socketReply{socket, err}
	}
}

func (s *agentSockets) next(ipv6 bool) (*os.File, error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	if err := s.conn.Send(loopback.Request(ipv6)); err != nil {
		return nil, errors.Join(errors.New("the agent is gone"), err)
	}
	reply := <-s.replies
	return reply.socket, reply.err
}
