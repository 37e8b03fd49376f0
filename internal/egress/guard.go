// Package egress holds the Policy that says what a sandbox, a function or a workflow may reach, and
// the Guard, which is the one way out for the calls that the host makes on their behalf. It resolves
// a name once, judges each address, and dials only addresses that it has judged.
package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"
)

// What a zero in a Config stands for.
const (
	DefaultDNSTimeout    = 2 * time.Second
	DefaultDNSMaxAnswers = 16
)

// Resolver finds a name's addresses. A *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Dialer connects. A *net.Dialer is one.
type Dialer interface {
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

// Config is the operator's say. Its zero value allows public addresses only.
type Config struct {
	AllowPrivate []netip.Prefix
	// DisableProtection allows every address but those given to Guard.Refuse.
	DisableProtection bool
	// WentOffline, if set, is asked before each look-up, connection and write. While it says true, all is refused.
	WentOffline func() bool
	// Bounds, if set, is asked as often, for a policy whose Allow, Deny and Secrets hold besides the guard's own.
	Bounds func() Policy

	HTTPProxy, HTTPSProxy, TCPProxy Proxy

	DNSTimeout    time.Duration
	DNSMaxAnswers int

	Resolver Resolver    // default: the host's
	Dialer   Dialer      // default: the host's; it is given addresses, not names, but for a proxy's own
	TLS      *tls.Config // default: the host's trust
	// NoHTTP2 saves memory, since a stream of HTTP/2 holds megabytes for a reader that is slow.
	NoHTTP2 bool
}

// Guard makes the connections that its Config and Policy allow. It is an
// http.RoundTripper, and safe for concurrent use.
type Guard struct {
	config        Config
	policy        Policy
	ours          *sync.Map // of netip.AddrPort, shared with the guards that For makes
	plain, secure *http.Transport
}

// New returns a guard. It does no I/O.
func New(config Config) *Guard {
	config.Resolver = cmp.Or[Resolver](config.Resolver, net.DefaultResolver)
	config.Dialer = cmp.Or[Dialer](config.Dialer, &net.Dialer{})
	config.DNSTimeout = cmp.Or(config.DNSTimeout, DefaultDNSTimeout)
	config.DNSMaxAnswers = cmp.Or(config.DNSMaxAnswers, DefaultDNSMaxAnswers)
	return (&Guard{config: config, ours: &sync.Map{}}).For(Policy{})
}

// For returns a guard with the same Config, that policy, and connections of its own.
func (g *Guard) For(policy Policy) *Guard {
	narrowed := &Guard{config: g.config, policy: policy, ours: g.ours}
	narrowed.plain = narrowed.transport(g.config.HTTPProxy)
	narrowed.secure = narrowed.transport(g.config.HTTPSProxy)
	return narrowed
}

// Refuse puts a listener of ours out of reach for good, under each of the host's addresses,
// for this guard and all that are related to it by For. It ignores one that is not TCP.
func (g *Guard) Refuse(listener net.Addr) {
	if tcp, ok := listener.(*net.TCPAddr); ok {
		g.ours.Store(tcp.AddrPort(), true)
	}
}

// BlockedError is a refusal by the guard.
type BlockedError struct {
	Target string
	Reason string
}

func (e *BlockedError) Error() string {
	return fmt.Sprintf("Requires net access to %q, which is blocked: %s", e.Target, e.Reason)
}

// CallLimitError is for a request that has made too many outbound calls.
type CallLimitError struct {
	Execution, Kind, Target string
	Count, Max              int
}

func (e *CallLimitError) Error() string {
	return fmt.Sprintf("[thunder] egress rate limit exceeded for execution '%s' (%d/%d) kind='%s' target='%s'",
		e.Execution, e.Count, e.Max, e.Kind, e.Target)
}

// CheckCalls returns a *CallLimitError if a request's count of calls, this one included,
// is over the policy's limit. The kind is "fetch", "websocket", "tcp" or "dns".
func (g *Guard) CheckCalls(count int, execution, kind, target string) error {
	if g.policy.MaxCalls > 0 && count > g.policy.MaxCalls {
		return &CallLimitError{execution, kind, target, count, g.policy.MaxCalls}
	}
	return nil
}

// anyPort is for a look-up, which has no port.
const anyPort = 0

// CheckName says whether DNS may be asked about a name. A question can carry data out, so the allowlist applies.
func (g *Guard) CheckName(host string) error { return g.checkName(host, anyPort) }

func (g *Guard) checkName(host string, port uint16) error {
	if g.config.isOffline() {
		return blocked(host, port, offlineReason)
	}
	if !g.policy.Lists(host, port) || !g.config.bounds().Lists(host, port) {
		return blocked(host, port, "it is not in --allow-host or the manifest's network.allow")
	}
	return nil
}

// Check says whether a connection that was made to a host, at an address, is allowed at this moment.
func (g *Guard) Check(host string, remote netip.AddrPort) error {
	if err := g.checkName(host, remote.Port()); err != nil {
		return err
	}
	if why := g.judge(remote); why != "" {
		return blocked(host, remote.Port(), why)
	}
	return nil
}

func blocked(host string, port uint16, reason string) error {
	if port != anyPort {
		host = net.JoinHostPort(host, strconv.Itoa(int(port)))
	}
	return &BlockedError{host, reason}
}

// Config returns what the guard was made with, its defaults filled in.
func (g *Guard) Config() Config { return g.config }

// Resolver returns the Config's, for other records than addresses. Call CheckName first.
func (g *Guard) Resolver() Resolver { return g.config.Resolver }

// LookupNetIP returns those of a name's addresses that may be reached. The network is "ip", "ip4" or "ip6".
func (g *Guard) LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error) {
	return g.vet(ctx, network, host, anyPort)
}

func (g *Guard) vet(ctx context.Context, network, host string, port uint16) ([]netip.Addr, error) {
	if err := g.checkName(host, port); err != nil {
		return nil, err
	}
	addresses, err := g.resolve(ctx, network, host)
	if err != nil {
		return nil, err
	}
	var allowed []netip.Addr
	var reason string
	for _, address := range addresses {
		address = address.Unmap().WithZone("")
		if why := g.judge(netip.AddrPortFrom(address, port)); why != "" {
			reason = why
		} else if len(allowed) < g.config.DNSMaxAnswers {
			allowed = append(allowed, address)
		}
	}
	if allowed == nil {
		return nil, blocked(host, port, reason)
	}
	return allowed, nil
}

func (g *Guard) resolve(ctx context.Context, network, host string) ([]netip.Addr, error) {
	if address, ok := parseAddress(host); ok {
		return []netip.Addr{address}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, g.config.DNSTimeout)
	defer cancel()
	addresses, err := g.config.Resolver.LookupNetIP(ctx, network, host)
	if err == nil && len(addresses) == 0 {
		err = &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return addresses, withoutServer(err)
}

// judge returns why an address may not be reached, or "". It never names the address,
// which would tell a function what an internal name resolves to.
func (g *Guard) judge(target netip.AddrPort) string {
	if g.isOurs(target) {
		return "it is the admin listener"
	}
	address := target.Addr()
	if g.policy.denies(address) || g.config.bounds().denies(address) {
		return "its address is denied"
	}
	opened := anyContains(g.config.AllowPrivate, address) || anyContains(g.policy.AllowPrivate, address)
	kind := specialKind(address)
	if kind != "" && !g.config.DisableProtection && !opened {
		return "it is a " + kind + " address; the operator can allow it with --allow-private-net"
	}
	return ""
}

func (g *Guard) isOurs(target netip.AddrPort) bool {
	for key := range g.ours.Range {
		listener := key.(netip.AddrPort)
		if listener.Port() != target.Port() {
			continue
		}
		address := unwrap(target.Addr())
		if address == listener.Addr().Unmap().WithZone("") || isThisHost(address) {
			return true
		}
	}
	return false
}
