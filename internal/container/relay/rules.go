package relay

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"os"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/loopback"
	"github.com/nativesandbox/nativesandbox/internal/container/relayproto"
	"github.com/nativesandbox/nativesandbox/internal/egress"
)

// lookUpTimeout leaves time to try a second name server.
const lookUpTimeout = 10 * time.Second

// rules are what the sandbox may reach at one moment. They never change; an update replaces them.
type rules struct {
	policy egress.Policy
	guard  *egress.Guard
	// addresses judges an address alone, for a connection whose host was judged by its name.
	addresses *egress.Guard
	servers   nameServers
	authority tls.Certificate
}

func (r *relay) newRules(wanted relayproto.Egress) (*rules, error) {
	policy, err := wanted.Settings.Policy()
	if err != nil {
		return nil, err
	}
	made := &rules{policy: policy, servers: wanted.NameServers}
	if trust := wanted.Settings.Trust; len(policy.Secrets) > 0 {
		made.authority, err = tls.X509KeyPair([]byte(trust.Certificate), []byte(trust.Key))
		if err != nil {
			return nil, err
		}
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(wanted.Roots)
	made.guard = egress.New(egress.Config{
		Resolver: made.servers, DNSTimeout: lookUpTimeout, Dialer: upstreamDialer{r},
		TLS: &tls.Config{RootCAs: roots}, NoHTTP2: true,
	}).For(policy)
	made.addresses = made.guard.For(egress.Policy{Deny: policy.Deny, AllowPrivate: policy.AllowPrivate})
	return made, nil
}

// binds reports whether a secret is bound to a host on a port, or on some port if that is 0.
func (r *rules) binds(host string, port uint16) bool {
	return slices.ContainsFunc(r.policy.Secrets, func(s egress.Secret) bool { return s.Hosts().Has(host, port) })
}

// setEgress puts new rules in force, and cuts the connections that they do not allow. It needs the mutex.
func (r *relay) setEgress(wanted relayproto.Egress, sockets []*os.File) error {
	now, err := r.newRules(wanted)
	if err != nil {
		return err
	}
	if before := r.rules.Swap(now); before != nil {
		go before.guard.CloseIdleConnections() // closing one takes the mutex
	}
	for _, name := range now.exactNames() {
		r.standIns.of(name, now.policy) // commands may still hold those of a relay that has died
	}
	for connection := range r.outbound {
		if !connection.isAllowedBy(now) {
			connection.cut()
		}
	}
	for connection := range r.upstream {
		if !connection.isAllowedBy(now) {
			loopback.Abort(connection.TCPConn)
		}
	}
	if len(sockets) != 2 {
		return nil
	}
	return r.intercept(sockets[0], sockets[1])
}

func (r *rules) exactNames() (names []string) {
	targets := slices.Clone(r.policy.Allow)
	for _, secret := range r.policy.Secrets {
		targets = append(targets, secret.Hosts()...)
	}
	for _, target := range targets {
		if egress.IsHostName(target.Name()) {
			names = append(names, target.Name())
		}
	}
	return names
}

// intercept starts to serve what the sandbox's firewall diverts. It needs the mutex.
func (r *relay) intercept(tcp, udp *os.File) error {
	listener, err := net.FileListener(tcp)
	if err != nil {
		return err
	}
	questions, err := net.FilePacketConn(udp)
	if err != nil {
		listener.Close()
		return err
	}
	r.tcpPort = addressOf(listener.Addr()).Port()
	r.udpPort = questions.LocalAddr().(*net.UDPAddr).AddrPort().Port()
	go acceptAll(listener, r.outboundSlots, r.serveOutbound)
	go r.serveDNSOverUDP(questions)
	return nil
}
