package api

import (
	"context"
	"net"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Dial connects to a TCP port on a sandbox's own loopback. See sandbox.Sandbox.Dial.
func (s *Service) Dial(ctx context.Context, who Principal, target Target, port int) (conn net.Conn, err error) {
	err = s.on(ctx, who, target, func(sb *sandbox.Sandbox) (err error) {
		conn, err = sb.Dial(ctx, port)
		return err
	})
	return conn, err
}
