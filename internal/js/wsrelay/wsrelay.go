// Package wsrelay passes the messages of a WebSocket, which the host holds, to and from a worker.
//
// On the worker's stream a message travels in pieces, so that a large one waits for its reader as a body does.
// A piece is a kind and some data. The kind is in lower case if more of the message follows.
package wsrelay

import (
	"context"
	"encoding/json"
	"io"

	"github.com/coder/websocket"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

// The kinds of piece.
const (
	Text   = 'T'
	Binary = 'B'
	Close  = 'C' // with a Closure
	GoAway = 'G' // asks the worker to close with a Closure; it may come between the pieces of a message

	moreFollows = 0x20
)

const pieceSize = 64 << 10

// IsLast says whether a piece ends its message.
func IsLast(piece []byte) bool { return piece[0]&moreFollows == 0 }

// Closure is how a WebSocket ends.
type Closure struct {
	Code   websocket.StatusCode `json:"code"`
	Reason string               `json:"reason"`
}

// Encode returns the piece of a kind that has the closure.
func (c Closure) Encode(kind byte) []byte {
	encoded, _ := json.Marshal(c) // a number and a string always can be
	return append([]byte{kind}, encoded...)
}

// ParseClosure reads a piece of the kind Close. One that is malformed closes with an error's code.
func ParseClosure(piece []byte) (closure Closure, isClose bool) {
	if piece[0] != Close {
		return closure, false
	}
	if json.Unmarshal(piece[1:], &closure) != nil {
		closure = Closure{Code: websocket.StatusInternalError}
	}
	return closure, true
}

// Forward sends a connection's messages in pieces, until an error. send does not keep a piece.
func Forward(ctx context.Context, conn *websocket.Conn, send func(piece []byte) error) error {
	for {
		messageType, reader, err := conn.Reader(ctx)
		if err != nil {
			return err
		}
		kind := byte(Binary)
		if messageType == websocket.MessageText {
			kind = Text
		}
		if err := forwardMessage(kind, reader, send); err != nil {
			return err
		}
	}
}

// forwardMessage borrows its buffer, so that a quiet connection holds none.
func forwardMessage(kind byte, reader io.Reader, send func([]byte) error) error {
	piece := wire.Buffer(pieceSize)[:pieceSize]
	defer wire.Recycle(piece)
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
		if err := send(piece[:size]); err != nil {
			return err
		}
		size = 1
	}
	return nil
}

// Writer writes a worker's pieces to a connection.
type Writer struct {
	Conn    *websocket.Conn
	message io.WriteCloser // the one in progress
}

// Write writes a piece of text or bytes.
func (w *Writer) Write(ctx context.Context, piece []byte) (err error) {
	messageType := websocket.MessageBinary
	if piece[0]&^moreFollows == Text {
		messageType = websocket.MessageText
	}
	if w.message == nil && IsLast(piece) {
		return w.Conn.Write(ctx, messageType, piece[1:])
	}
	if w.message == nil {
		w.message, err = w.Conn.Writer(ctx, messageType)
		if err != nil {
			return err
		}
	}
	_, err = w.message.Write(piece[1:])
	if err != nil || !IsLast(piece) {
		return err
	}
	message := w.message
	w.message = nil
	return message.Close()
}
