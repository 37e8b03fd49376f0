package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/proxy"
)

// Proxy is the operator's proxy for one kind of traffic. The zero value is none.
// It is asked for a tunnel to a judged address, never to a name, which it might resolve otherwise.
type Proxy struct {
	URL    *url.URL
	direct []Target
}

func defaultPort(scheme string) string {
	return map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[scheme]
}

// ParseProxy reads a proxy's URL or host:port, and the hosts that go without it. Each of those
// is a Target, where a name covers its subdomains too, or "*".
func ParseProxy(address string, direct []string) (Proxy, error) {
	if address == "" || slices.Contains(direct, "*") {
		return Proxy{}, nil
	}
	if !strings.Contains(address, "://") {
		address = "tcp://" + address
	}
	parsed, err := url.Parse(address)
	if err == nil && parsed.Scheme == "tcp" {
		parsed.Scheme = "http"
	}
	if err != nil || parsed.Hostname() == "" || defaultPort(parsed.Scheme) == "" { // the text may hold a password
		return Proxy{}, errors.New("a proxy is an http://, https:// or socks5:// URL, or host:port")
	}
	configured := Proxy{URL: parsed}
	for _, host := range direct {
		target, err := ParseTarget(strings.TrimLeft(host, "*."))
		if err != nil {
			return Proxy{}, err
		}
		configured.direct = append(configured.direct, target)
	}
	return configured, nil
}

func (p Proxy) serves(host string, target netip.AddrPort) bool {
	return p.URL != nil && !slices.ContainsFunc(p.direct, func(direct Target) bool {
		if direct.name != "" && strings.HasSuffix("."+CanonicalName(host), "."+direct.name) {
			return direct.matches(direct.name, target.Port())
		}
		return direct.matches(target.Addr().String(), target.Port())
	})
}

func (g *Guard) tunnel(ctx context.Context, via *url.URL, target netip.AddrPort) (net.Conn, error) {
	port := cmp.Or(via.Port(), defaultPort(via.Scheme))
	conn, err := g.config.Dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), port))
	if err != nil {
		return nil, fmt.Errorf("reaching the proxy: %w", err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	tunnel, err := g.handshake(conn, via, target)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("through the proxy: %w", err)
	}
	return tunnel, nil
}

func (g *Guard) handshake(conn net.Conn, via *url.URL, target netip.AddrPort) (net.Conn, error) {
	switch via.Scheme {
	case "http":
		return connect(conn, via.User, target)
	case "https":
		config := cmp.Or(g.config.TLS.Clone(), &tls.Config{})
		config.ServerName = via.Hostname()
		config.NextProtos = nil
		return connect(tls.Client(conn, config), via.User, target)
	}
	socks, err := proxy.FromURL(via, connected{conn})
	if err != nil {
		return nil, err
	}
	return socks.Dial("tcp", target.String())
}

// connected is a dialer whose work is done.
type connected struct{ conn net.Conn }

func (c connected) Dial(string, string) (net.Conn, error) { return c.conn, nil }

func connect(conn net.Conn, user *url.Userinfo, target netip.AddrPort) (net.Conn, error) {
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: target.String()},
		Host:   target.String(),
		Header: http.Header{},
	}
	if user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	answer := bufio.NewReader(io.LimitReader(byteByByte{conn}, maxResponseHeaderBytes))
	response, err := http.ReadResponse(answer, request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("it answered CONNECT with status %d", response.StatusCode)
	}
	return conn, nil
}

// byteByByte keeps a bufio.Reader from taking what follows the proxy's answer.
type byteByByte struct{ io.Reader }

func (r byteByByte) Read(into []byte) (int, error) { return r.Reader.Read(into[:min(len(into), 1)]) }
