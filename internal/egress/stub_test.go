package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"testing"
)

// public is a value that the guard allows. The stub dialer never dials it.
const public = "93.184.216.34"

// stub resolves from a table, records each dial, and connects only to the test's own servers.
type stub struct {
	mutex   sync.Mutex
	answers map[string][][]string // for each look-up in turn; the last repeats
	servers map[string]string
	asked   []string
	dialled []string
}

func newStub() *stub {
	return &stub{servers: map[string]string{}, answers: map[string][][]string{
		"ok.test": {{public}}, "example.com": {{public}}, "www.example.com": {{public}}, "inner.test": {{"10.1.2.3"}},
	}}
}

func (s *stub) guard(config Config) *Guard {
	config.Resolver = s
	config.Dialer = s
	return New(config)
}

func (s *stub) LookupNetIP(_ context.Context, _, host string) (addresses []netip.Addr, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.asked = append(s.asked, host)
	host = CanonicalName(host)
	turns := s.answers[host]
	if turns == nil {
		return nil, &net.DNSError{Err: "no such host", Name: host, Server: "10.0.0.53:53", IsNotFound: true}
	}
	if len(turns) > 1 {
		s.answers[host] = turns[1:]
	}
	for _, text := range turns[0] {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	return addresses, nil
}

var errNoServer = errors.New("the stub has no server there")

func (s *stub) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	s.mutex.Lock()
	s.dialled = append(s.dialled, address)
	server, ok := s.servers[address]
	s.mutex.Unlock()
	if server == "silent" {
		<-ctx.Done()
		return nil, ctx.Err()
	} else if !ok {
		return nil, errNoServer
	}
	return new(net.Dialer).DialContext(ctx, "tcp", server)
}

func (s *stub) serve(
	t *testing.T,
	address string,
	start func(http.Handler) *httptest.Server,
	handler http.HandlerFunc,
) *httptest.Server {
	server := start(handler)
	t.Cleanup(server.Close)
	s.servers[address] = server.Listener.Addr().String()
	return server
}

func (s *stub) wantDials(t *testing.T, want ...string) {
	t.Helper()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !slices.Equal(s.dialled, want) {
		t.Errorf("dialled %q, want %q", s.dialled, want)
	}
}

func isBlocked(err error) bool {
	_, ok := errors.AsType[*BlockedError](err)
	return ok
}

// reaches says whether the guard let a dial through to the stub.
func reaches(t *testing.T, guard *Guard, address string) bool {
	t.Helper()
	conn, err := guard.DialContext(t.Context(), "tcp", address)
	if err == nil {
		conn.Close()
	} else if !isBlocked(err) && !errors.Is(err, errNoServer) {
		t.Errorf("%s: %v", address, err)
	}
	return !isBlocked(err)
}

func get(guard *Guard, url string) error {
	response, err := guard.Client().Get(url)
	if err == nil {
		response.Body.Close()
	}
	return err
}
