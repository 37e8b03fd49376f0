package build

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/loopback"
)

// Dial connects to a port on the sandbox's loopback. It wakes a stopped sandbox, as every call does.
func (b *Build) Dial(ctx context.Context, port uint16) (*net.TCPConn, error) {
	b, err := b.Current(ctx)
	if err != nil {
		return nil, err
	}
	_ = b.refreshRelay(ctx) // this connection needs none, and the next command reports it
	conn, err := loopback.Dial(ctx, func(ipv6 bool) (*os.File, error) { return b.newSocket(ctx, ipv6) }, port)
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return nil, failure.Err // its address would read as the host's
	}
	return conn, err
}

func (b *Build) newSocket(ctx context.Context, ipv6 bool) (*os.File, error) {
	c, err := b.Call(ctx, loopback.Request(ipv6), nil)
	if err != nil && b.lacksSockets() {
		return nil, b.AgentTooOld("connect to a port")
	}
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return loopback.SocketIn(c.Reply, c.Files)
}

// lacksSockets reports whether the sandbox runs an agent that is too old to make them.
func (b *Build) lacksSockets() bool {
	return b.agentState() == Running && !b.AgentHas(agentproto.FeatureSockets)
}
