package egress

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

const (
	connectTimeout = 30 * time.Second
	// nextAddressDelay is how long one address has before the next is tried beside it (RFC 8305).
	nextAddressDelay = 250 * time.Millisecond
)

// DialContext connects over "tcp", "tcp4" or "tcp6", through the TCP proxy if there is one.
// A refusal is a *BlockedError.
func (g *Guard) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return g.dial(ctx, network, address, g.config.TCPProxy)
}

func (g *Guard) dial(ctx context.Context, network, address string, proxy Proxy) (net.Conn, error) {
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		return nil, &BlockedError{address, "only TCP is available"}
	}
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 || host == "" {
		return nil, fmt.Errorf("%q is not a host with a port from 1 to 65535", address)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	addresses, err := g.vet(ctx, strings.Replace(network, "tcp", "ip", 1), host, uint16(port))
	if err != nil {
		return nil, err
	}
	return firstToConnect(ctx, addresses, func(ctx context.Context, address netip.Addr) (net.Conn, error) {
		return g.connect(ctx, host, netip.AddrPortFrom(address, uint16(port)), proxy)
	})
}

// connect dials an address of a host that has been judged.
func (g *Guard) connect(ctx context.Context, host string, to netip.AddrPort, proxy Proxy) (conn net.Conn, err error) {
	if proxy.serves(host, to) {
		conn, err = g.tunnel(ctx, proxy.URL, to)
	} else {
		conn, err = g.config.Dialer.DialContext(ctx, "tcp", to.String())
	}
	if err != nil || g.config.WentOffline == nil && g.config.Bounds == nil {
		return conn, err
	}
	return revocableConn{Conn: conn, guard: g, host: host, remote: to}, nil
}

// firstToConnect tries the addresses in turn, without waiting long for one that is silent.
func firstToConnect(
	ctx context.Context, addresses []netip.Addr, dial func(context.Context, netip.Addr) (net.Conn, error),
) (net.Conn, error) {
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	decided := make(chan struct{})
	defer close(decided)
	var firstErr error
	for started, failed := 0, 0; failed < len(addresses); {
		var patience <-chan time.Time
		if started < len(addresses) {
			go func(address netip.Addr) {
				conn, err := dial(ctx, address)
				select {
				case attempts <- attempt{conn, err}:
				case <-decided:
					if err == nil {
						conn.Close()
					}
				}
			}(addresses[started])
			started++
			patience = time.After(nextAddressDelay)
		}
		select {
		case result := <-attempts:
			if result.err == nil {
				return result.conn, nil
			}
			firstErr = cmp.Or(firstErr, result.err)
			failed++
		case <-patience:
		}
	}
	return nil, firstErr
}
