package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"syscall"
)

// Dial connects to a TCP port on the sandbox's own loopback, IPv4 or IPv6, whatever its network.
// The port need not be published. If nothing listens there, the error is syscall.ECONNREFUSED.
// The connection is a *net.TCPConn, which outlasts ctx. What comes from it is untrusted.
func (s *Sandbox) Dial(ctx context.Context, port int) (net.Conn, error) {
	if port < 1 || port > math.MaxUint16 {
		return nil, errorOf(ErrInvalid, "port %d is out of range; use 1 to %d", port, math.MaxUint16)
	}
	conn, err := s.build.Dial(ctx, uint16(port))
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("nothing listens on port %d of sandbox %q: %w", port, s.Name(), syscall.ECONNREFUSED)
	}
	if err != nil {
		return nil, err
	}
	return conn, nil
}
