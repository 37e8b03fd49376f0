package egress

import "net"

const offlineReason = "the sandbox's network is none; connect it with `nativesandbox update --network bridge`"

func (c Config) isOffline() bool { return c.NoNetwork || c.WentOffline != nil && c.WentOffline() }

// revocableConn sends nothing once its sandbox has gone offline.
type revocableConn struct {
	net.Conn
	wentOffline func() bool
}

func (c revocableConn) Write(data []byte) (int, error) {
	if c.wentOffline() {
		c.Close()
		return 0, &BlockedError{c.RemoteAddr().String(), offlineReason}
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
