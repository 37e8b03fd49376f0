package relay

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/container/relayproto"
	"github.com/nativesandbox/nativesandbox/internal/egress"
)

// openingOf returns what the relay makes of a client.
func openingOf(port uint16, speak func(net.Conn)) (opening, error) {
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		defer far.Close()
		speak(far)
	}()
	return readOpening(near, port)
}

func saying(parts ...string) func(net.Conn) {
	return func(conn net.Conn) {
		for _, part := range parts {
			_, _ = io.WriteString(conn, part) // the relay may have heard enough
		}
	}
}

// trickle writes one byte at a time.
type trickle struct{ net.Conn }

func (t trickle) Write(data []byte) (int, error) {
	for i := range data {
		if _, err := t.Conn.Write(data[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(data), nil
}

func TestAHelloNamesItsHostHoweverItIsSplit(t *testing.T) {
	for protocol, isHTTPS := range map[string]bool{"http/1.1": true, "postgresql": false} {
		first, err := openingOf(8443, func(conn net.Conn) {
			config := &tls.Config{ServerName: "One.Test", NextProtos: []string{protocol}}
			_ = tls.Client(trickle{conn}, config).Handshake() // nobody answers
		})
		if err != nil || first.host != "one.test" || first.isHTTPS != isHTTPS {
			t.Errorf("%s: %q, %t, %v", protocol, first.host, first.isHTTPS, err)
		}
	}
}

func TestAnOpeningIsKeptWhole(t *testing.T) {
	first, err := openingOf(80, saying("ping"))
	if err != nil || first.isTLS || string(first.bytes) != "ping" {
		t.Errorf("%+v, %v", first, err)
	}
}

func TestMalformedTLSIsRefused(t *testing.T) {
	if _, err := openingOf(httpsPort, saying("\x16\x03\x01\x00\x04", "\x01\x00\x00\x00")); err == nil {
		t.Error("it was accepted")
	}
}

func TestEachNameHasItsOwnStandInAndTheirNumberIsBounded(t *testing.T) {
	list, _ := egress.ParseAllowlist([]string{"*.test", "*.deep.test"})
	var table standIns
	for i := range 2 * relayproto.BlockSize {
		name := fmt.Sprint("n", i, ".deep.test")
		address := table.of(name, egress.Policy{Allow: list})
		if table.hostAt(address) != name || !relayproto.BlockOf("*.deep.test").Contains(address) {
			t.Fatalf("%s got %s, which stands for %s", name, address, table.hostAt(address))
		}
	}
	if len(table.names) != maxStandIns {
		t.Errorf("it keeps %d names", len(table.names))
	}
}

func TestAConnectionPastTheLimitIsReset(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go acceptAll(listener, make(slots, 1), func(conn *net.TCPConn) {
		_, _ = io.WriteString(conn, "x")
		_, _ = io.Copy(io.Discard, conn)
	})
	for i, wantServed := range []bool{true, false} {
		conn, err := net.Dial("tcp4", listener.Addr().String())
		if err == nil {
			defer conn.Close()
			_, err = conn.Read(make([]byte, 1))
		}
		if (err == nil) != wantServed {
			t.Errorf("connection %d: %v", i, err)
		}
	}
}
