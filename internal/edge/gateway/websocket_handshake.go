package gateway

import (
	"bufio"
	"bytes"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
)

// upgrade answers with the function's 101, and then relays its WebSocket. It closes the exchange.
func (x *http1) upgrade() {
	writer := &handshakeWriter{header: x.handshakeHeader()}
	writer.socket = patientConn{Conn: x.ctx.Conn(), writeTimeout: x.gateway.options.ClientTimeout}
	// Which origins may connect is for the function to say, as for any other request.
	socket, err := websocket.Accept(writer, x.handshakeRequest(), &websocket.AcceptOptions{InsecureSkipVerify: true})
	if err != nil && !writer.taken {
		x.refuse(refusal.New(writer.status, "malformed WebSocket handshake"))
		x.addHeader([]byte("sec-websocket-version"), []byte("13"))
		x.Close()
		return
	}
	x.takeConnection()
	x.count()
	defer x.leave()
	if err == nil {
		x.relay(socket)
	}
}

// handshakeRequest has what the WebSocket library reads of a request.
func (x *http1) handshakeRequest() *http.Request {
	request := &http.Request{Method: http.MethodGet, ProtoMajor: 1, Header: http.Header{}}
	if x.ctx.Request.Header.IsHTTP11() {
		request.ProtoMinor = 1
	}
	for _, name := range []string{"Connection", "Upgrade", "Sec-WebSocket-Version", "Sec-WebSocket-Key"} {
		for _, value := range x.headerValues(name) {
			request.Header.Add(name, string(value))
		}
	}
	return request
}

// handshakeHeader has the function's headers, such as its cookies and its choice of a subprotocol.
func (x *http1) handshakeHeader() http.Header {
	header := http.Header{}
	for name, value := range x.ctx.Response.Header.All() {
		header.Add(string(name), string(value))
	}
	header.Del("Content-Length")
	header.Del("Sec-WebSocket-Extensions") // the gateway has none
	header.Set(correlationHeader, x.id.String())
	return header
}

// handshakeWriter is the response writer that the WebSocket library wants.
type handshakeWriter struct {
	socket net.Conn
	header http.Header
	status int
	taken  bool // the connection is past HTTP
}

func (w *handshakeWriter) Header() http.Header { return w.header }

func (w *handshakeWriter) WriteHeader(status int) { w.status = status }

// Write drops the library's text for a refusal, since the gateway has its own.
func (w *handshakeWriter) Write(text []byte) (int, error) { return len(text), nil }

// Hijack sends the head. A client sends no frame before it has that, so the HTTP server holds none.
func (w *handshakeWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.taken = true
	var head bytes.Buffer
	head.WriteString("HTTP/1.1 101 Switching Protocols\r\n")
	if err := w.header.Write(&head); err != nil {
		return nil, nil, err
	}
	head.WriteString("\r\n")
	// Some clients look for these names as the RFC spells them.
	_, err := w.socket.Write([]byte(strings.ReplaceAll(head.String(), "\nSec-Websocket-", "\nSec-WebSocket-")))
	return w.socket, bufio.NewReadWriter(bufio.NewReader(w.socket), bufio.NewWriter(w.socket)), err
}

// patientConn drops a client that is silent or does not read. Time in which the gateway waits for neither is free.
type patientConn struct {
	net.Conn
	writeTimeout time.Duration
}

func (c patientConn) Read(buffer []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(keepAliveTime)) // if this fails, so does the read
	return c.Conn.Read(buffer)
}

func (c patientConn) Write(data []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.writeTimeout))
	return c.Conn.Write(data)
}
