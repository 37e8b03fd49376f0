package netservice

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

const (
	maxWebSocketMessage = 32 << 20
	handshakeTimeout    = 30 * time.Second
)

// After the protocol that the server chose, each message with the worker starts with one of these.
const (
	kindText   = 'T'
	kindBinary = 'B'
	kindClose  = 'C' // then a closure, as JSON
	// moreFollows turns a kind to lower case, for each piece of a message but the last.
	moreFollows = 0x20
)

type webSocketRequest struct {
	URL       string     `json:"url"`
	Protocols []string   `json:"protocols"`
	Headers   headerList `json:"headers"`
}

type closure struct {
	Code   websocket.StatusCode `json:"code"`
	Reason string               `json:"reason"`
}

func webSocketService(guard *egress.Guard) jshost.Service {
	client := &http.Client{
		Transport:     guard,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context, call *jshost.Call) error {
		call.LimitMessages(1 + pieceSize)
		var asked webSocketRequest
		if err := json.Unmarshal(call.Header, &asked); err != nil {
			return err
		}
		if err := countCall(guard, call, "websocket", asked.URL); err != nil {
			return err
		}
		target, err := parseTarget(asked.URL, "ws", "wss")
		if err != nil {
			return err
		}
		if err := runWebSocket(ctx, call, client, asked); err != nil {
			return httpFailure("WebSocket", target, err)
		}
		return nil
	}
}

func runWebSocket(ctx context.Context, call *jshost.Call, client *http.Client, asked webSocketRequest) error {
	dialCtx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	options := &websocket.DialOptions{
		HTTPClient:   client,
		Subprotocols: asked.Protocols,
		HTTPHeader:   withoutConnectionHeaders(asked.Headers.toHeader()),
	}
	conn, _, err := websocket.Dial(dialCtx, asked.URL, options)
	if err != nil {
		return err
	}
	defer conn.CloseNow() //nolint:errcheck // it may be closed already
	conn.SetReadLimit(maxWebSocketMessage)
	if err := call.Send([]byte(conn.Subprotocol())); err != nil {
		return err
	}
	// The library's Close takes over reading, so the server's answer may reach either goroutine.
	closed := make(chan *closure, 1)
	closing := make(chan struct{})
	go func() { closed <- sendMessages(ctx, call, conn, closing) }()

	err = receiveMessages(ctx, call, conn)
	var result *closure
	if answer, ok := errors.AsType[websocket.CloseError](err); ok {
		result = &closure{answer.Code, answer.Reason}
	} else {
		select {
		case <-closing:
			result = <-closed
		default:
		}
	}
	if result == nil {
		return err
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return call.Send(append([]byte{kindClose}, encoded...))
}

// receiveMessages passes the server's messages on in pieces, until an error.
func receiveMessages(ctx context.Context, call *jshost.Call, conn *websocket.Conn) error {
	piece := make([]byte, pieceSize)
	for {
		messageType, reader, err := conn.Reader(ctx)
		if err != nil {
			return err
		}
		kind := byte(kindBinary)
		if messageType == websocket.MessageText {
			kind = kindText
		}
		for size, last := 1, false; !last; {
			n, err := reader.Read(piece[size:])
			last = err == io.EOF
			if err != nil && !last { //nolint:errorlint // a wrapped EOF is a lost connection
				return err
			}
			size += n
			if !last && size < len(piece) {
				continue
			}
			piece[0] = kind
			if !last {
				piece[0] |= moreFollows
			}
			if err := call.Send(piece[:size]); err != nil {
				return err
			}
			size = 1
		}
	}
}

// sendMessages passes the worker's messages on. If the worker asks to close, it closes
// closing first, and returns the closure once the server has agreed.
func sendMessages(ctx context.Context, call *jshost.Call, conn *websocket.Conn, closing chan<- struct{}) *closure {
	var writer io.WriteCloser
	for {
		message, err := call.Receive()
		if err != nil || len(message) == 0 {
			_ = conn.CloseNow() // the reader reports it
			return nil
		}
		kind := message[0] &^ moreFollows
		more := message[0]&moreFollows != 0
		data := message[1:]
		if kind == kindClose {
			var asked closure
			close(closing)
			if json.Unmarshal(data, &asked) != nil {
				_ = conn.CloseNow()
				return nil
			}
			if conn.Close(asked.Code, asked.Reason) != nil {
				_ = conn.CloseNow()
				return nil
			}
			return &asked
		}
		messageType := websocket.MessageBinary
		if kind == kindText {
			messageType = websocket.MessageText
		}
		writer, err = writePiece(ctx, conn, writer, messageType, data, more)
		if err != nil {
			return nil // the reader fails too, and may still have the server's close frame to report
		}
	}
}

// writePiece returns the writer of the message in progress, if more follows.
func writePiece(
	ctx context.Context,
	conn *websocket.Conn,
	writer io.WriteCloser,
	kind websocket.MessageType,
	data []byte,
	more bool,
) (_ io.WriteCloser, err error) {
	if writer == nil {
		if !more {
			return nil, conn.Write(ctx, kind, data)
		}
		writer, err = conn.Writer(ctx, kind)
		if err != nil {
			return nil, err
		}
	}
	_, err = writer.Write(data)
	if err != nil || more {
		return writer, err
	}
	return nil, writer.Close()
}
