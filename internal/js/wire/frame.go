// Package wire carries many streams of messages over the one socket between the
// host and a JavaScript worker. Each stream has its own flow control, so a slow
// reader stalls nobody else, and a peer that ignores the rules loses the connection.
//
// Each side first sends "NSBX" and its Version. Frames follow: a payload length,
// a stream id (both little-endian uint32), a kind, flags, and the payload.
// A worker's large payloads may go through shared memory instead: see region.go.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Version changes with any change to the frames or to what they carry.
const Version = 2

const (
	// MaxHeader bounds the header that opens a stream.
	MaxHeader = 1 << 20
	// MaxMessage bounds one message, unless Stream.LimitMessages changes it.
	MaxMessage = 128 << 20

	magic       = "NSBX"
	headerSize  = 10
	maxFragment = 64 << 10
	maxReason   = 32 << 10
	// window is how much a sender may have unread on one stream.
	window = 256 << 10
	// A long stream stalls on that, so its receiver widens it. Few are wide, since slow readers could fill them all.
	// Any wider, and a few streams would overflow the region and the processor's cache.
	wideWindow = 512 << 10
	maxWide    = 16
	// frameCost is charged for each frame, so that empty messages cannot flood.
	frameCost = 64
)

type kind byte

const (
	kindOpen kind = iota + 1
	kindData
	kindCredit
	kindWiden
	kindReset
	kindShared // as kindData, with a reference to the region in place of the bytes
)

const (
	flagEnd     = 1 << iota // the sender has no more messages
	flagMessage             // this frame completes a message
)

var (
	// ErrProtocol means that the peer broke the rules.
	ErrProtocol = errors.New("protocol violation")
	// ErrVersion means that the peer is of another release.
	ErrVersion = errors.New("protocol version mismatch")
	// ErrDisconnected means that the peer's end of the socket closed.
	ErrDisconnected = errors.New("the other side is gone")
	// ErrClosed is returned by a stream or a connection that this side closed.
	ErrClosed = errors.New("stream closed")
)

// Reset is the error of a stream that the peer abandoned. Both fields are empty
// if it just closed the stream.
type Reset struct{ Code, Message string }

func (r *Reset) Error() string {
	if r.Message == "" {
		return "the other side closed the stream"
	}
	return r.Message
}

// Opening is what a stream starts with.
type Opening struct {
	Service       string // at most 255 bytes
	Program, Task uint32 // the ids of the streams that this one belongs to, or 0
	Header        []byte
}

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrProtocol, fmt.Sprintf(format, args...))
}

func appendHeader(out []byte, size int, id uint32, k kind, flags byte) []byte {
	out = binary.LittleEndian.AppendUint32(out, uint32(size))
	out = binary.LittleEndian.AppendUint32(out, id)
	return append(out, byte(k), flags)
}

func appendOpening(out []byte, id uint32, o Opening, flags byte) []byte {
	out = appendHeader(out, 9+len(o.Service)+len(o.Header), id, kindOpen, flags)
	out = binary.LittleEndian.AppendUint32(out, o.Program)
	out = binary.LittleEndian.AppendUint32(out, o.Task)
	return append(appendName(out, o.Service), o.Header...)
}

func parseOpening(payload []byte) (o Opening, ok bool) {
	if len(payload) < 8 {
		return o, false
	}
	o.Program = binary.LittleEndian.Uint32(payload)
	o.Task = binary.LittleEndian.Uint32(payload[4:])
	o.Service, o.Header, ok = cutName(payload[8:])
	return o, ok
}

func appendName(out []byte, name string) []byte {
	return append(append(out, byte(len(name))), name...)
}

func cutName(payload []byte) (name string, rest []byte, ok bool) {
	if len(payload) == 0 || len(payload) <= int(payload[0]) {
		return "", nil, false
	}
	end := 1 + int(payload[0])
	return string(payload[1:end]), payload[end:], true
}
