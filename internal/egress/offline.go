package egress

import (
	"net"
	"net/netip"
)

const offlineReason = "the sandbox's network is none; connect it with `nativesandbox update --network bridge`"

func (c Config) isOffline() bool { return c.WentOffline != nil && c.WentOffline() }

func (c Config) bounds() Policy {
	if c.Bounds == nil {
		return Policy{}
	}
	return c.Bounds()
}

// revocableConn sends nothing once its sandbox has gone offline, or may no longer reach its host.
type revocableConn struct {
	net.Conn
	guard  *Guard
	host   string
	remote netip.AddrPort
}

func (c revocableConn) Write(data []byte) (int, error) {
	if err := c.guard.Check(c.host, c.remote); err != nil {
		c.Close()
		return 0, err
	}
	return c.Conn.Write(data)
}

// CloseWrite is the half close of the connection beneath, which the wrapping would hide.
func (c revocableConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}
