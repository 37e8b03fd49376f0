package journal

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/host/plainjson"
)

// MessageKind says what a Message is.
type MessageKind string

// The kinds of message.
const (
	KindSignal MessageKind = "signal" // Value is its payload
	KindAnswer MessageKind = "answer" // Name is a task's id or a wait's name, and Value an Answer
	KindChild  MessageKind = "child"  // Name is a child's id, and Value says how it ended
	KindCancel MessageKind = "cancel"
	KindStop   MessageKind = "stop" // a cancel that runs no more code
)

// Message is something that was sent to an invocation from outside. It is kept as long as the invocation is.
type Message struct {
	Kind  MessageKind     `json:"kind"`
	Name  string          `json:"name,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	At    time.Time       `json:"at"`
	// Key, if set, is one that no other message of the invocation has.
	Key string `json:"key,omitempty"`
}

// The size at which an inbox takes no more signals or answers.
const (
	maxMessages   = 10_000
	maxInboxBytes = 64 << 20
)

// ErrInboxFull means that an invocation takes no more signals or answers.
var ErrInboxFull = fmt.Errorf("it has had its limit of %d messages or %d MiB; split the work over several invocations",
	maxMessages, maxInboxBytes>>20)

// CheckRoom refuses a message that would bring an inbox to this many, of this size. The end of a
// child and a cancel always fit, or a full inbox would keep its invocation waiting for good.
func (m Message) CheckRoom(count int, bytes int64) error {
	isLimited := m.Kind == KindSignal || m.Kind == KindAnswer
	if isLimited && (count > maxMessages || bytes > maxInboxBytes) {
		return ErrInboxFull
	}
	return nil
}

// EncodeMessage returns the stored form of a message.
func EncodeMessage(message Message) ([]byte, error) { return plainjson.Marshal(message) }

// DecodeMessage reads a stored message, or fails with ErrDamaged.
func DecodeMessage(encoded []byte) (message Message, err error) {
	if json.Unmarshal(encoded, &message) != nil {
		return Message{}, fmt.Errorf("reading a message: %w", ErrDamaged)
	}
	return message, nil
}
