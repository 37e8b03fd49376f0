package netservice

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

// The first byte of each message of a TCP call, either way.
const (
	tagData    = 'd'
	tagControl = 'c' // a tlsRequest from the worker, an established to it
)

const maxTCPMessage = 256 << 10 // room for a bundle of certificates

const lingerTime = 2 * time.Second

// tcpRequest opens a call.
type tcpRequest struct {
	Host   string `json:"host"`
	Port   uint16 `json:"port"`
	Family int    `json:"family"`
}

// established is sent once the connection is made, and again once it is secured.
type established struct {
	Address string      `json:"address"`
	Port    uint16      `json:"port"`
	TLS     *tlsSession `json:"tls,omitempty"`
}

// link joins a call to a connection.
type link struct {
	call    *jshost.Call
	conn    net.Conn
	target  string
	details established
	relayed chan struct{} // closed when the relay from conn has stopped
}

// tcpService holds a connection for node:net and node:tls. Each direction ends on its own.
func tcpService(guard *egress.Guard) jshost.Service {
	return func(ctx context.Context, call *jshost.Call) error {
		call.LimitMessages(maxTCPMessage)
		var asked tcpRequest
		if err := json.Unmarshal(call.Header, &asked); err != nil {
			return err
		}
		if len(asked.Host) > maxHostName {
			return errLongHostName
		}
		target := net.JoinHostPort(asked.Host, strconv.Itoa(int(asked.Port)))
		if err := countCall(guard, call, "tcp", target); err != nil {
			return err
		}
		network := "tcp"
		if asked.Family == 4 || asked.Family == 6 {
			network += strconv.Itoa(asked.Family)
		}
		conn, err := guard.DialContext(ctx, network, target)
		if err != nil {
			return networkFailure("connect", target, err)
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { windDown(conn) })()

		l := &link{call: call, conn: conn, target: target, details: established{Address: asked.Host, Port: asked.Port}}
		// Through a proxy, the peer is the operator's and not the function's to know.
		peer, ok := conn.RemoteAddr().(*net.TCPAddr)
		if ok && guard.Config().TCPProxy.URL == nil {
			l.details.Address = peer.IP.String()
		}
		if err := l.serve(ctx, guard); err != nil {
			return networkFailure("the connection", target, err)
		}
		return nil
	}
}

// windDown ends the reading of a closed socket at once. The program has been told that its writes are done, so
// those that still wait get a little time to reach the kernel.
func windDown(conn net.Conn) {
	_ = conn.SetReadDeadline(time.Now()) // the close follows in any case
	time.AfterFunc(lingerTime, func() { conn.Close() })
}

func (l *link) serve(ctx context.Context, guard *egress.Guard) error {
	if err := l.announce(); err != nil {
		return err
	}
	for {
		message, err := l.call.Receive()
		switch {
		case errors.Is(err, io.EOF):
			if half, ok := l.conn.(interface{ CloseWrite() error }); ok {
				_ = half.CloseWrite() // if the peer has gone, the relay says so
			}
			<-l.relayed
			return nil
		case err != nil:
		case len(message) > 0 && message[0] == tagData:
			_, err = l.conn.Write(message[1:])
		case len(message) > 0 && message[0] == tagControl && l.details.TLS == nil:
			err = l.secure(ctx, guard, message[1:])
		default:
			err = errors.New("unexpected message")
		}
		if err != nil {
			return err
		}
	}
}

// announce tells the worker about the connection, and starts passing on what comes from it.
func (l *link) announce() error {
	details, err := json.Marshal(l.details)
	if err == nil {
		err = l.call.Send(append([]byte{tagControl}, details...))
	}
	if err == nil {
		l.relayed = make(chan struct{})
		go l.relay(l.conn, l.relayed)
	}
	return err
}

func (l *link) relay(conn net.Conn, done chan struct{}) {
	defer close(done)
	piece := pieces.Get().(*[pieceSize]byte)
	defer pieces.Put(piece)
	piece[0] = tagData
	for {
		n, err := conn.Read(piece[1:])
		if n > 0 {
			if l.call.Send(piece[:1+n]) != nil {
				return
			}
		}
		switch {
		case err == nil:
			continue
		case err == io.EOF: //nolint:errorlint // a wrapped EOF is a TLS record that was cut short
			l.call.End()
		case !errors.Is(err, os.ErrDeadlineExceeded): // which is how secure stops it
			failure := networkFailure("the connection", l.target, err)
			l.call.Reset(failure.Code, failure.Message)
			conn.Close()
		}
		return
	}
}

func (l *link) secure(ctx context.Context, guard *egress.Guard, request []byte) error {
	var asked tlsRequest
	if err := json.Unmarshal(request, &asked); err != nil {
		return err
	}
	if err := l.conn.SetReadDeadline(time.Now()); err != nil {
		return err
	}
	<-l.relayed
	if err := l.conn.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	secured, session, err := asked.handshake(ctx, l.conn, guard.Config().TLS)
	if err != nil {
		return err
	}
	l.conn = secured
	l.details.TLS = session
	return l.announce()
}
