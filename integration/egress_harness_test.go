//go:build integration

package integration

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"golang.org/x/net/dns/dnsmessage"
)

// internet is a testNetwork whose neighbour has a name server that keeps what it is asked.
// Every name has outsideAddress, but for those that start with "private.", "host." or "loopback.".
type internet struct {
	*testNetwork
	h    *host
	port int // at which the neighbour and the host tell a client its address

	mutex sync.Mutex
	asked []string
}

func newInternet(t *testing.T) *internet {
	n := &internet{testNetwork: newTestNetwork(t)}
	n.fromOutside(n.serveNames)
	n.h, n.port = newGuardedHost(n.testNetwork)
	return n
}

func (n *internet) serveNames() {
	for _, address := range []string{privateAddress, outsideAddress} {
		conn, err := net.ListenPacket("udp4", address+":53")
		succeed(n.t, err)
		n.t.Cleanup(func() { conn.Close() })
		go func() {
			buffer := make([]byte, 1500)
			for size, from, err := conn.ReadFrom(buffer); err == nil; size, from, err = conn.ReadFrom(buffer) {
				_, _ = conn.WriteTo(n.answer(buffer[:size]), from)
			}
		}()
	}
}

func (n *internet) answer(query []byte) []byte {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.asked = append(n.asked, string(query))
	var message dnsmessage.Message
	if message.Unpack(query) != nil || len(message.Questions) != 1 {
		return nil
	}
	message.Response = true
	message.RecursionAvailable = true
	question := message.Questions[0]
	label, _, _ := strings.Cut(question.Name.String(), ".")
	special := map[string]string{"private": privateAddress, "host": hostAddress, "loopback": "127.0.0.1"}
	address, isSpecial := special[label]
	if !isSpecial {
		address = outsideAddress
	}
	if question.Type == dnsmessage.TypeA {
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
			Body:   &dnsmessage.AResource{A: netip.MustParseAddr(address).As4()},
		}}
	}
	reply, _ := message.Pack()
	return reply
}

// wasAsked reports whether any datagram to a name server held the text.
func (n *internet) wasAsked(text string) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return strings.Contains(strings.Join(n.asked, ""), text)
}

// serveWeb has the neighbour serve HTTP, and HTTPS under any name, with an authority that the host's calls trust.
// It returns the file of that authority's certificate.
func (n *internet) serveWeb(handler http.Handler) string {
	certificate, key, err := egress.NewAuthority()
	succeed(n.t, err)
	authority, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	succeed(n.t, err)
	roots := filepath.Join(n.t.TempDir(), "roots.pem")
	succeed(n.t, os.WriteFile(roots, []byte(certificate), 0o644))
	n.h.env = append(n.h.env, "SSL_CERT_FILE="+roots)
	config := &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		name := hello.ServerName
		if name == "" {
			name = outsideAddress
		}
		issued, err := egress.Issue(authority, strings.TrimPrefix(name, "impostor."))
		return &issued, err
	}}
	server := &http.Server{Handler: handler, TLSConfig: config, ErrorLog: log.New(io.Discard, "", 0)}
	plainServer := &http.Server{Handler: handler}
	n.t.Cleanup(func() { _, _ = server.Close(), plainServer.Close() })
	n.fromOutside(func() {
		plain, err := net.Listen("tcp4", ":80")
		succeed(n.t, err)
		secure, err := net.Listen("tcp4", ":443")
		succeed(n.t, err)
		go func() { _ = plainServer.Serve(plain) }()
		go func() { _ = server.ServeTLS(secure, "", "") }()
	})
	return roots
}

// expectSilence fails if a connection from the sandbox to any of the hosts brings an answer.
func (h *host) expectSilence(name string, port int, hosts ...string) {
	h.t.Helper()
	for _, target := range hosts {
		if got := h.sh(name, fetch(target, port)+" 2>/dev/null; true"); got != "" {
			h.t.Errorf("%s:%d was reached, and said %q", target, port, got)
		}
	}
}

// relayPID returns that of the one relay of the host's sandboxes, or 0.
func (h *host) relayPID() int {
	for _, process := range h.processes() {
		if number, command, _ := strings.Cut(process, " "); strings.Contains(command, "nativesandbox-relay") {
			pid, _ := strconv.Atoi(number)
			return pid
		}
	}
	return 0
}

func (h *host) killRelay() {
	h.t.Helper()
	pid := h.relayPID()
	if pid == 0 {
		h.t.Fatal("no relay runs")
	}
	succeed(h.t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(h.t, "the relay has ended", func() bool {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		return h.relayPID() == 0 && len(threads) <= 1
	})
}

// prefixes never returns nil, which would leave a setting as it is.
func prefixes(texts ...string) []netip.Prefix {
	ranges := []netip.Prefix{}
	for _, text := range texts {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
}
