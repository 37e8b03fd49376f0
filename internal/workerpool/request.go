package workerpool

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
)

// BodyKind says how a body travels. Its values are the marks that codec.go describes.
type BodyKind byte

// The kinds of body.
const (
	NoBody       BodyKind = '-'
	WholeBody    BodyKind = '='
	StreamedBody BodyKind = '~' // a request's follows through its Call
	// SocketBody is of a request that asks for a WebSocket, and of the response that accepts.
	SocketBody BodyKind = '^'
	// ScheduledEvent is for the scheduled handler. Its Body is JSON with cron and scheduledTime.
	ScheduledEvent BodyKind = '@'
)

// Request is a request to a program. One that is used again after Reset allocates nothing.
// Apart from the headers, its text must be printable ASCII, as package routing leaves a target.
type Request struct {
	ID     RequestID
	Traced bool   // the ID is from a traceparent header; otherwise the program is given one
	Client string // host:port
	Module string // the entry point that is to answer, if the program has several

	Method []byte
	Secure bool
	Host   []byte
	Path   string
	Query  []byte // with its "?"

	BodyKind BodyKind
	Body     []byte // if it is a WholeBody or a ScheduledEvent

	headers []byte // as the worker gets them
	head    []byte
}

// Reset empties the request, and keeps its buffers.
func (r *Request) Reset() { *r = Request{headers: r.headers[:0], head: r.head[:0]} }

// AddHeader adds a copy of a header.
func (r *Request) AddHeader(name, value []byte) {
	r.headers = appendHeaderLine(r.headers, name)
	r.headers = appendHeaderLine(r.headers, value)
}

// RequestID is a W3C trace id, in hex.
type RequestID [32]byte

// NewRequestID returns a random id.
func NewRequestID() (id RequestID) {
	var random [16]byte
	binary.LittleEndian.PutUint64(random[:], rand.Uint64())
	binary.LittleEndian.PutUint64(random[8:], rand.Uint64())
	// With these bits it is a version 4 UUID as well.
	random[6] = random[6]&0x0f | 0x40
	random[8] = random[8]&0x3f | 0x80
	hex.Encode(id[:], random[:])
	return id
}

// TraceID reads the id in a traceparent header, if that is well formed.
func TraceID(parent []byte) (id RequestID, ok bool) {
	if len(parent) < 55 || parent[2] != '-' || parent[35] != '-' || parent[52] != '-' {
		return id, false
	}
	digits := parent[3:35]
	isHex := len(bytes.Trim(digits, "0123456789abcdef")) == 0
	isZero := len(bytes.Trim(digits, "0")) == 0
	return RequestID(digits), isHex && !isZero
}

func (id RequestID) String() string { return string(id[:]) }

// UUID returns the id with a UUID's hyphens.
func (id RequestID) UUID() string {
	return fmt.Sprintf("%s-%s-%s-%s-%s", id[:8], id[8:12], id[12:16], id[16:20], id[20:])
}
