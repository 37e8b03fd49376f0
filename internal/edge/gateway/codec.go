package gateway

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/valyala/fasthttp"
)

// The messages between the gateway and the prelude's runners/http are lines of UTF-8.
// A header's bytes are the characters U+0000 to U+00FF.
//
// A request's head is a body mark, the request's id and its method on one line; then lines
// for the URL, the client's address and the route's entry point; then each header's name and value.
//
// A response's first message is its status, a body mark and any length on one line; a line
// for the status text; lines for each header's name and value; an empty line; and a whole body.
// If the handler threw, that message is thrownMark and the error's text instead.
//
// A streamed body follows as one message for each chunk. An empty message ends a
// response's body, which the task may outlast; in a request's, it says that the rest is lost.
const (
	bodyNone     = '-'
	bodyWhole    = '='
	bodyStreamed = '~'
	thrownMark   = "!"

	maxResponseHead    = 64 << 10
	maxResponseMessage = maxResponseHead + 192<<10 // a whole body is at most 64 Ki characters
	unknownLength      = -1
)

var errBadResponse = errors.New("the response's head is malformed, or over the limit of 64 KiB")

// appendByteString appends one line's worth of header bytes as UTF-8.
func appendByteString(out, text []byte) []byte {
	for _, b := range text {
		switch {
		case b >= utf8.RuneSelf:
			out = utf8.AppendRune(out, rune(b))
		case b == '\n' || b == '\r':
			out = append(out, ' ')
		default:
			out = append(out, b)
		}
	}
	return out
}

// byteString undoes appendByteString in place, and refuses what a header cannot hold.
func byteString(text []byte) ([]byte, bool) {
	out := text[:0]
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(text[i:])
			if r > 0xff {
				return nil, false
			}
			b, i = byte(r), i+size-1
		} else if b < ' ' && b != '\t' || b == 0x7f {
			return nil, false
		}
		out = append(out, b)
	}
	return out, true
}

// charset is a set of bytes.
type charset [256]bool

func alphanumericAnd(marks string) *charset {
	var set charset
	for _, b := range []byte("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" + marks) {
		set[b] = true
	}
	return &set
}

func (set *charset) holds(text []byte) bool {
	for _, b := range text {
		if !set[b] {
			return false
		}
	}
	return true
}

var lowerTokenChars = func() *charset {
	set := alphanumericAnd("!#$%&'*+-.^_`|~")
	clear(set['A' : 'Z'+1])
	return set
}()

// response is what a response's first message says of the body.
type response struct {
	streamed bool
	length   int // of a streamed body, or unknownLength
	body     []byte
	declared int    // the function's own Content-Length, or unknownLength
	thrown   []byte // if it is not nil, there is no response but this text of an error
}

// parseResponse copies a response's status and headers into header. It writes over message.
func parseResponse(message []byte, header *fasthttp.ResponseHeader) (response, error) {
	r := response{length: unknownLength, declared: unknownLength}
	if text, threw := bytes.CutPrefix(message, []byte(thrownMark)); threw {
		r.thrown = text
		return r, nil
	}
	var hopByHop connectionOptions
	rest, ok := message, true
	line := func() (text []byte) {
		if ok {
			text, rest, ok = bytes.Cut(rest, []byte{'\n'})
		}
		return text
	}
	first := line()
	if len(first) < 4 || first[3] != bodyWhole && first[3] != bodyStreamed {
		return r, errBadResponse
	}
	status, err := fasthttp.ParseUint(first[:3])
	if r.streamed = first[3] == bodyStreamed; err == nil && len(first) > 4 {
		r.length, err = fasthttp.ParseUint(first[4:])
	}
	reason, valid := byteString(line())
	if err != nil || status < 200 || status > 599 || !valid {
		return r, errBadResponse
	}
	header.SetStatusCode(status)
	if len(reason) > 0 {
		header.SetStatusMessage(reason)
	}
	for name := line(); len(name) > 0; name = line() {
		value, valid := byteString(line())
		if !valid || !lowerTokenChars.holds(name) || len(message)-len(rest) > maxResponseHead {
			return r, errBadResponse
		}
		switch string(name) {
		case "content-length":
			if length, err := strconv.ParseUint(string(value), 10, 62); err == nil {
				r.declared = int(length)
			}
		case "connection":
			hopByHop.add(value)
		case "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade", correlationHeader:
			// The connection is the gateway's.
		default:
			header.AddBytesKV(name, value)
		}
	}
	if r.body = rest; !ok || r.streamed && len(rest) > 0 {
		return r, errBadResponse
	}
	for name := range hopByHop {
		header.Del(name)
	}
	// A length of 0 would leave no way to tell the client that the stream broke it.
	if r.streamed && r.length == unknownLength && r.declared > 0 {
		r.length = r.declared
	}
	return r, nil
}
