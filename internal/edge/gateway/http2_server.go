package gateway

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	http2Name = "h2"
	// maxStreams is how many requests one connection may have at once.
	maxStreams = 100
	// These bound what is held of bodies that functions have not yet read.
	streamWindow     = 256 << 10
	connectionWindow = 1 << 20
)

// http2Server serves the connections on which TLS has agreed on HTTP/2. It is also the listener of net/http's server.
type http2Server struct {
	server        *http.Server
	clientTimeout time.Duration
	conns         chan net.Conn
	closed        chan struct{}
	closeOnce     sync.Once
}

type connKey struct{}

func (g *Gateway) startHTTP2() *http2Server {
	timeout := g.options.ClientTimeout
	s := &http2Server{clientTimeout: timeout, conns: make(chan net.Conn), closed: make(chan struct{})}
	s.server = &http.Server{
		Handler:     http.HandlerFunc(g.handleHTTP2),
		ErrorLog:    slog.NewLogLogger(g.log.Handler(), slog.LevelDebug),
		IdleTimeout: keepAliveTime,
		// Past this the whole connection is closed, so the handler refuses a smaller head by itself.
		MaxHeaderBytes:               4 * maxRequestHead,
		DisableGeneralOptionsHandler: true,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams:          maxStreams,
			MaxReadFrameSize:              64 << 10,
			MaxReceiveBufferPerStream:     streamWindow,
			MaxReceiveBufferPerConnection: connectionWindow,
			WriteByteTimeout:              timeout,
			// A client that is stuck in a request's headers can send no other frame, so it cannot answer a ping.
			SendPingTimeout: timeout,
			PingTimeout:     timeout,
		},
		ConnContext: func(ctx context.Context, socket net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, connOf(socket))
		},
	}
	go func() { _ = s.server.Serve(s) }() // it ends with shutdown
	return s
}

// serveConn returns when the connection has closed.
func (s *http2Server) serveConn(socket net.Conn) error {
	select {
	case s.conns <- socket:
	case <-s.closed:
		return nil
	}
	c := connOf(socket)
	select {
	case <-c.done:
	case <-time.After(s.clientTimeout):
		if !c.hasAsked.Load() {
			return nil // the caller closes it
		}
		<-c.done
	}
	return nil
}

// shutdown tells clients to start no more requests. Each connection closes after those that it has.
func (s *http2Server) shutdown(ctx context.Context) {
	s.Close()
	go func() { _ = s.server.Shutdown(ctx) }()
}

func (s *http2Server) Accept() (net.Conn, error) {
	select {
	case socket := <-s.conns:
		return socket, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s *http2Server) Close() error {
	s.closeOnce.Do(func() { close(s.closed) })
	return nil
}

func (s *http2Server) Addr() net.Addr { return &net.TCPAddr{} }
