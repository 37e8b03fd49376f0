package workerpool

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The messages between the pool and the prelude's runners/http are lines of UTF-8.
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
// A WebSocket's pieces travel as chunks do.
const (
	thrownMark = "!"

	maxResponseHead    = 64 << 10
	maxResponseMessage = maxResponseHead + 192<<10 // a whole body is at most 64 Ki characters
)

// UnknownLength stands for a length that is not given.
const UnknownLength = -1

var errBadResponse = errors.New("the response's head is malformed, or over the limit of 64 KiB")

// encodeHead returns the request's head, in the request's own buffer.
func (r *Request) encodeHead() []byte {
	out := append(r.head[:0], byte(cmp.Or(r.BodyKind, NoBody)))
	out = append(out, r.ID[:]...)
	out = append(out, r.Method...)
	if r.Secure {
		out = append(out, "\nhttps://"...)
	} else {
		out = append(out, "\nhttp://"...)
	}
	out = append(out, r.Host...)
	out = append(out, r.Path...)
	out = append(out, r.Query...)
	out = append(out, '\n')
	out = append(out, r.Client...)
	out = append(out, '\n')
	out = append(out, r.Module...)
	out = append(out, r.headers...)
	if !r.Traced {
		out = append(out, "\ntraceparent\n00-"...)
		out = append(out, r.ID[:]...)
		out = append(out, '-')
		out = append(out, r.ID[16:]...)
		out = append(out, "-00"...)
	}
	r.head = out
	return out
}

// appendHeaderLine starts a line, and appends a header's bytes as UTF-8.
func appendHeaderLine(out, text []byte) []byte {
	out = append(out, '\n')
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

// headerBytes turns a line back into a header's bytes, in place. It refuses what a header cannot hold.
func headerBytes(text []byte) ([]byte, bool) {
	out := text[:0]
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(text[i:])
			if r > 0xff {
				return nil, false
			}
			b = byte(r)
			i += size - 1
		} else if b < ' ' && b != '\t' || b == 0x7f {
			return nil, false
		}
		out = append(out, b)
	}
	return out, true
}

// isHeaderName says whether text is a token (RFC 9110, section 5.6.2) in lower case.
func isHeaderName(text []byte) bool {
	for _, b := range text {
		common := 'a' <= b && b <= 'z' || b == '-' || '0' <= b && b <= '9'
		if !common && strings.IndexByte("!#$%&'*+.^_`|~", b) < 0 {
			return false
		}
	}
	return true
}

// Body is what a response's first message says of the body.
type Body struct {
	Streamed bool
	Upgraded bool   // what is streamed is a WebSocket
	Length   int    // of a streamed body, or UnknownLength
	Bytes    []byte // of one that is not streamed
	Declared int    // the program's own Content-Length, or UnknownLength
}

// lineReader takes lines off a message. Past the last whole one, they are empty.
type lineReader struct {
	rest     []byte
	cutShort bool
}

func (l *lineReader) next() []byte {
	line, rest, found := bytes.Cut(l.rest, []byte{'\n'})
	if !found {
		l.cutShort = true
		return nil
	}
	l.rest = rest
	return line
}

// ParseResponse reads a response's first message, and gives its head to a writer. It writes over the message.
func ParseResponse(message []byte, head HeadWriter) (Body, error) {
	if text, threw := bytes.CutPrefix(message, []byte(thrownMark)); threw {
		return Body{}, Thrown(text)
	}
	lines := lineReader{rest: message}
	status, body, ok := parseStatusLine(lines.next())
	if !ok {
		return Body{}, errBadResponse
	}
	reason, ok := headerBytes(lines.next())
	if !ok {
		return Body{}, errBadResponse
	}
	head.SetStatus(status, reason)
	for name := lines.next(); len(name) > 0; name = lines.next() {
		value, ok := headerBytes(lines.next())
		if !ok || !isHeaderName(name) || len(message)-len(lines.rest) > maxResponseHead {
			return Body{}, errBadResponse
		}
		if string(name) != "content-length" {
			head.AddHeader(name, value)
		} else if length, ok := parseNumber(value); ok {
			body.Declared = length
		}
	}
	body.Bytes = lines.rest
	if lines.cutShort || body.Streamed && len(body.Bytes) > 0 {
		return Body{}, errBadResponse
	}
	// A length of 0 would leave no way to tell the client that the stream broke it.
	if body.Streamed && !body.Upgraded && body.Length == UnknownLength && body.Declared > 0 {
		body.Length = body.Declared
	}
	return body, nil
}

func parseStatusLine(line []byte) (status int, body Body, ok bool) {
	if string(line) == "101"+string(SocketBody) {
		return 101, Body{Streamed: true, Upgraded: true, Length: UnknownLength, Declared: UnknownLength}, true
	}
	if len(line) < 4 {
		return 0, Body{}, false
	}
	kind := BodyKind(line[3])
	status, ok = parseNumber(line[:3])
	if !ok || status < 200 || status > 599 || kind != WholeBody && kind != StreamedBody {
		return 0, Body{}, false
	}
	body = Body{Streamed: kind == StreamedBody, Length: UnknownLength, Declared: UnknownLength}
	if len(line) > 4 {
		body.Length, ok = parseNumber(line[4:])
	}
	return status, body, ok
}

func parseNumber(digits []byte) (int, bool) {
	number, err := strconv.ParseUint(string(digits), 10, 62)
	return int(number), err == nil
}
