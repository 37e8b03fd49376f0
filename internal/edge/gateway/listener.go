package gateway

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/quickio"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

const (
	// Past the connection limit, this many more are let in for refusalTime, to be told so.
	maxRefusing = 256
	refusalTime = 2 * time.Second
	// Closing a socket with unread input resets it, which can destroy a reply on its way.
	lingerTime  = time.Second
	lingerBytes = 64 << 20
)

// listener counts connections, and has each one watched for its client's leaving.
type listener struct {
	net.Listener
	limit          int64 // 0 means none
	open, refusing *atomic.Int64
	hangups        *hangups
	proxies        proxies
	log            *slog.Logger
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		socket, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		if err != nil { // out of descriptors or memory, which passes
			l.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(250 * time.Millisecond)
			continue
		}
		quick, err := quickio.NewConn(socket)
		if err != nil {
			socket.Close()
			continue
		}
		peer := peerOf(socket)
		c := &conn{Conn: quick, count: l.open, hangups: l.hangups, client: peer.String(), done: make(chan struct{})}
		c.fromProxy = l.proxies.has(peer.Addr())
		if l.limit > 0 && l.open.Load() >= l.limit {
			c.count = l.refusing
			c.refused = true
			time.AfterFunc(refusalTime, c.interruptAndClose)
		}
		count := c.count.Add(1)
		if c.refused && count > maxRefusing {
			c.Close()
			continue
		}
		if err := l.hangups.add(c); err != nil {
			c.Close()
			continue
		}
		return c, nil
	}
}

// peerOf takes a client on a Unix socket for one on the loopback.
func peerOf(socket net.Conn) netip.AddrPort {
	if address, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		peer := address.AddrPort()
		return netip.AddrPortFrom(peer.Addr().Unmap(), peer.Port())
	}
	return netip.MustParseAddrPort("127.0.0.1:0")
}

// conn is a client's connection, beneath any TLS.
type conn struct {
	*quickio.Conn
	client    string
	fromProxy bool // the client is a proxy that the operator trusts
	refused   bool // it is over the connection limit
	count     *atomic.Int64
	hangups   *hangups
	id        int32 // among hangups
	linger    atomic.Bool
	closed    atomic.Bool
	done      chan struct{} // closed with it
	hasAsked  atomic.Bool   // it has sent a request over HTTP/2

	request workerpool.Request // the one in hand

	mu   sync.Mutex
	gone bool
	call workerpool.Call
}

func connOf(socket net.Conn) *conn {
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	return socket.(*conn)
}

// cancelOnHangUp names the call to cancel if the client leaves, in place of the one before.
func (c *conn) cancelOnHangUp(call workerpool.Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.call = call
	if c.gone {
		call.Cancel()
	}
}

func (c *conn) hangUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gone = true
	c.call.Cancel()
}

func (c *conn) isGone() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.gone
}

// interruptAndClose fails the read in progress, so that a silent client gets its answer, and then closes.
func (c *conn) interruptAndClose() {
	if !c.closed.Load() {
		_ = c.SetReadDeadline(time.Now())
		time.AfterFunc(lingerTime, func() { c.Conn.Close() })
	}
}

// reset ends the connection with an error, which is all that can tell a client of a cut in a body with no framing.
func (c *conn) reset() {
	if tcp, ok := c.Plain().(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // if this fails, the client has gone
	}
	c.linger.Store(false)
	c.Close()
}

func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	defer close(c.done)
	defer c.count.Add(-1)
	c.hangups.remove(c)
	if c.linger.Load() {
		c.discardInput()
	}
	return c.Conn.Close()
}

// discardInput ends the reply, and reads what the client still sends, for a while.
func (c *conn) discardInput() {
	half, ok := c.Plain().(interface{ CloseWrite() error })
	if !ok {
		return
	}
	if err := half.CloseWrite(); err != nil {
		return
	}
	_ = c.SetReadDeadline(time.Now().Add(lingerTime))
	_, _ = io.CopyN(io.Discard, c.Conn, lingerBytes)
}
