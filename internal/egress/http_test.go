package egress

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// relay is a dialer and a listener in memory, so that a test's clock can skip the waits.
type relay struct {
	accepted chan net.Conn
	closing  sync.Once
	dials    atomic.Int32
	muted    atomic.Int32 // the connections up to this number stay open, and carry nothing
}

func (r *relay) Addr() net.Addr { return &net.TCPAddr{} }

func (r *relay) Close() error {
	r.closing.Do(func() { close(r.accepted) })
	return nil
}

func (r *relay) Accept() (net.Conn, error) {
	if conn, open := <-r.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (r *relay) DialContext(context.Context, string, string) (net.Conn, error) {
	number := r.dials.Add(1)
	client, nearEnd := net.Pipe()
	farEnd, server := net.Pipe()
	go r.carry(number, nearEnd, farEnd)
	go r.carry(number, farEnd, nearEnd)
	r.accepted <- server
	return client, nil
}

func (r *relay) carry(number int32, from io.Reader, to io.WriteCloser) {
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if number > r.muted.Load() {
			_, _ = to.Write(buffer[:n]) // the other direction sees that it has closed
		}
	}
}

func TestAPooledConnectionThatFallsSilentIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := &relay{accepted: make(chan net.Conn)}
		server := &httptest.Server{Listener: network, EnableHTTP2: true, Config: &http.Server{}}
		server.StartTLS()
		defer server.Close()
		roots := server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
		guard := New(Config{Resolver: newStub(), Dialer: network, TLS: &tls.Config{RootCAs: roots}})
		defer guard.CloseIdleConnections()
		client := &http.Client{Transport: guard, Timeout: 7 * time.Second}
		answers := func() bool {
			response, err := client.Get("https://example.com/")
			if err != nil {
				return false
			}
			defer response.Body.Close()
			return response.ProtoMajor == 2
		}

		if !answers() {
			t.Fatal("no answer over HTTP/2")
		}
		time.Sleep(time.Minute)
		if !answers() || network.dials.Load() != 1 {
			t.Fatal("a quiet connection that works was not kept")
		}
		network.muted.Store(1)
		for silent := time.Now(); !answers(); {
			if time.Since(silent) > 30*time.Second {
				t.Fatal("calls still go to the dead connection")
			}
		}
	})
}
