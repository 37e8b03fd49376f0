// Package loopback connects to a port on a sandbox's own loopback. The sandbox's agent makes the socket, which
// stays in the sandbox's network wherever it is used. So this needs no privilege, and no network in the sandbox.
package loopback

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// Source returns a new TCP socket of the sandbox.
type Source func(ipv6 bool) (*os.File, error)

// Request asks an agent for a socket.
func Request(ipv6 bool) agentproto.Request {
	return agentproto.Request{Version: agentproto.Version, Op: agentproto.OpSocket, IPv6: ipv6}
}

// SocketIn takes the socket from the files of the reply to a Request.
func SocketIn(reply agentproto.Reply, files []*os.File) (*os.File, error) {
	if len(files) != 1 {
		agentproto.CloseAll(files)
		return nil, fmt.Errorf("the agent sent no socket: %.200q", reply.Message)
	}
	return files[0], nil
}

// Dial tries 127.0.0.1 and then ::1, since a server that listens on "localhost" may have taken either.
func Dial(ctx context.Context, source Source, port uint16) (*net.TCPConn, error) {
	conn, err := dial(ctx, source, netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port))
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return conn, err
	}
	if conn, err := dial(ctx, source, netip.AddrPortFrom(netip.IPv6Loopback(), port)); err == nil {
		return conn, nil
	}
	return nil, err
}

func dial(ctx context.Context, source Source, target netip.AddrPort) (*net.TCPConn, error) {
	// The dialer's own socket is replaced before it connects, and before Go's poller hears of it.
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		socket, err := source(target.Addr().Is6())
		if err != nil {
			return err
		}
		defer socket.Close()
		controlErr := raw.Control(func(fd uintptr) { err = putAt(int(fd), socket) })
		return errors.Join(err, controlErr)
	}}
	return dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, target)
}

func putAt(fd int, socket *os.File) error {
	if err := unix.Dup3(agentproto.Descriptor(socket), fd, unix.O_CLOEXEC); err != nil {
		return err
	}
	return unix.SetNonblock(fd, true)
}

// Stream is a connection whose directions can end one at a time.
type Stream interface {
	net.Conn
	CloseWrite() error
}

// Join copies both ways until both directions have ended or one fails, and closes the streams.
func Join(a, b Stream) error {
	ResetOnClose(a, true)
	ResetOnClose(b, true)
	other := make(chan error, 1)
	go func() { other <- Forward(a, b) }()
	err := errors.Join(Forward(b, a), <-other)
	a.Close()
	b.Close()
	return err
}

// Forward copies one direction, and passes its end on. After a failure it aborts both streams.
func Forward(to, from Stream) error {
	// The wrappers rule out splice(2), whose pipes would hold a megabyte and two descriptors for each direction.
	_, err := io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from})
	if err != nil {
		Abort(to)
		Abort(from)
		return err
	}
	Finish(to)
	return nil
}

// Finish tells the peer that it has been sent everything.
func Finish(stream Stream) {
	ResetOnClose(stream, false)
	_ = stream.CloseWrite() // if the peer is gone, the other direction finds out
}

// Abort closes a connection with a reset, so that its peer does not take what it got for the whole.
func Abort(conn net.Conn) {
	ResetOnClose(conn, true)
	conn.Close()
}

// ResetOnClose says whether closing a connection aborts it. That also holds if this process is killed.
func ResetOnClose(conn net.Conn, resets bool) {
	seconds := -1
	if resets {
		seconds = 0
	}
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(seconds)
	}
}
