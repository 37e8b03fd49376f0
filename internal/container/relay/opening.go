package relay

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
)

const (
	// maxOpeningBytes bounds a TLS hello and the head of each HTTP request.
	maxOpeningBytes = 64 << 10
	// openingTimeout bounds the wait for the rest of a hello that has begun.
	openingTimeout = 30 * time.Second
	httpsPort      = 443
)

// opening is the first bytes of a client, and what they say.
type opening struct {
	bytes   []byte
	isTLS   bool
	host    string // TLS's server name
	isHTTPS bool   // it is TLS, and may carry HTTP/1.1
}

// readOpening waits for as long as the client is silent. Any protocol is welcome, but not TLS that is
// malformed, since the server might find a name in it.
func readOpening(client net.Conn, port uint16) (opening, error) {
	first := make([]byte, 4096)
	n, err := client.Read(first)
	if errors.Is(err, io.EOF) {
		return opening{}, nil
	} else if err != nil {
		return opening{}, err
	}
	first = first[:n]
	read := bytes.NewBuffer(slices.Clone(first))
	all := io.MultiReader(bytes.NewReader(first), io.TeeReader(io.LimitReader(client, maxOpeningBytes), read))
	_ = client.SetReadDeadline(time.Now().Add(openingTimeout))
	defer func() { _ = client.SetReadDeadline(time.Time{}) }()

	var found opening
	const firstRecordType, lastRecordType = 0x14, 0x17
	isRecord := firstRecordType <= first[0] && first[0] <= lastRecordType
	startsHello := bytes.HasPrefix([]byte("\x16\x03"), first[:min(n, 2)])
	if startsHello || isRecord && port == httpsPort {
		found, err = readHello(mute{Conn: client, reader: all})
		found.isTLS = true
	}
	found.bytes = read.Bytes()
	return found, err
}

// readHello lets crypto/tls parse the hello, and ends the handshake there.
func readHello(client mute) (found opening, err error) {
	enough := errors.New("the hello has been read")
	config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		found.host = egress.CanonicalName(hello.ServerName)
		found.isHTTPS = len(hello.SupportedProtos) == 0 || slices.Contains(hello.SupportedProtos, "http/1.1") ||
			slices.Contains(hello.SupportedProtos, "http/1.0")
		return nil, enough
	}}
	if err := tls.Server(client, config).Handshake(); !errors.Is(err, enough) {
		return opening{}, err
	}
	return found, nil
}

// before returns the client with its opening put back.
func (o opening) before(client *net.TCPConn) replayed {
	return replayed{TCPConn: client, reader: io.MultiReader(bytes.NewReader(o.bytes), struct{ io.Reader }{client})}
}

// replayed reads from another source than it writes to.
type replayed struct {
	*net.TCPConn
	reader io.Reader
}

func (r replayed) Read(into []byte) (int, error) { return r.reader.Read(into) }

// mute reads from a source, and sends nothing, not even an alert.
type mute struct {
	net.Conn
	reader io.Reader
}

func (m mute) Read(into []byte) (int, error) { return m.reader.Read(into) }

func (mute) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
