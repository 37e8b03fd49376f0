package netservice

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/wsrelay"
)

const (
	maxWebSocketMessage = 32 << 20
	handshakeTimeout    = 30 * time.Second
)

type webSocketRequest struct {
	URL       string     `json:"url"`
	Protocols []string   `json:"protocols"`
	Headers   headerList `json:"headers"`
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

// runWebSocket sends the protocol that the server chose, and then relays pieces.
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
	closed := make(chan *wsrelay.Closure, 1)
	closing := make(chan struct{})
	go func() { closed <- sendMessages(ctx, call, conn, closing) }()

	err = wsrelay.Forward(ctx, conn, call.Send)
	var result *wsrelay.Closure
	if answer, ok := errors.AsType[websocket.CloseError](err); ok {
		result = &wsrelay.Closure{Code: answer.Code, Reason: answer.Reason}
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
	return call.Send(result.Encode(wsrelay.Close))
}

// sendMessages passes the worker's messages on. If the worker asks to close, it closes
// closing first, and returns the closure once the server has agreed.
func sendMessages(
	ctx context.Context, call *jshost.Call, conn *websocket.Conn, closing chan<- struct{},
) *wsrelay.Closure {
	writer := wsrelay.Writer{Conn: conn}
	for {
		piece, err := call.Receive()
		if err != nil || len(piece) == 0 {
			_ = conn.CloseNow() // the reader reports it
			return nil
		}
		if asked, isClose := wsrelay.ParseClosure(piece); isClose {
			close(closing)
			if conn.Close(asked.Code, asked.Reason) != nil {
				return nil
			}
			return &asked
		}
		if writer.Write(ctx, piece) != nil {
			return nil // the reader fails too, and may still have the server's close frame to report
		}
	}
}
