package node

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// maxTextSource bounds a conversion, whose result is first made outside the heap limit.
const maxTextSource = 128 << 20

// The conversions are named for the encodings of Buffer. Like Node's, none fails on bad input.
func init() {
	toText := func(name string, f func(data []byte) []byte) {
		op.Register("buffer.to."+name, func(c *op.Call) (any, error) {
			if size := len(c.Bytes(0)); size > maxTextSource {
				return nil, op.Errorf(
					"RangeError",
					"%d bytes are over the limit of %d MiB for one %s string; convert them in pieces",
					size,
					maxTextSource>>20,
					name,
				)
			}
			return op.Text(f(c.Bytes(0))), nil
		})
	}
	toText("hex", func(data []byte) []byte { return hex.AppendEncode(nil, data) })
	toText("base64", func(data []byte) []byte { return base64.StdEncoding.AppendEncode(nil, data) })
	toText("base64url", func(data []byte) []byte { return base64.RawURLEncoding.AppendEncode(nil, data) })
	toText("latin1", func(data []byte) []byte { return widen(data, 0xff) })
	toText("ascii", func(data []byte) []byte { return widen(data, 0x7f) })

	op.Register("buffer.from.base64", func(c *op.Call) (any, error) { return fromBase64(c.Bytes(0)), nil })
	op.Register("buffer.from.hex", func(c *op.Call) (any, error) {
		valid, _ := hex.AppendDecode(nil, c.Bytes(0)) // the pairs before the first bad one
		return valid, nil
	})
	op.Register("buffer.utf8Length", func(c *op.Call) (any, error) { return len(c.Bytes(0)), nil })
	op.Register("buffer.compare", func(c *op.Call) (any, error) { return bytes.Compare(c.Bytes(0), c.Bytes(1)), nil })
	op.Register("buffer.find", func(c *op.Call) (any, error) {
		if forward := c.Bool(2); forward {
			return bytes.Index(c.Bytes(0), c.Bytes(1)), nil
		}
		return bytes.LastIndex(c.Bytes(0), c.Bytes(1)), nil
	})
	op.Register("buffer.isUtf8", func(c *op.Call) (any, error) { return utf8.Valid(c.Bytes(0)), nil })
}

func widen(data []byte, mask byte) []byte {
	text := make([]byte, 0, len(data))
	for _, b := range data {
		text = utf8.AppendRune(text, rune(b&mask))
	}
	return text
}

// fromBase64 takes either alphabet, stops at padding, and skips anything else.
func fromBase64(text []byte) []byte {
	text, _, _ = bytes.Cut(text, []byte("="))
	if data, err := base64.RawStdEncoding.AppendDecode(nil, text); err == nil {
		return data
	}
	digits := bytes.Map(base64Digit, text)
	if len(digits)%4 == 1 {
		digits = digits[:len(digits)-1]
	}
	data, _ := base64.RawStdEncoding.AppendDecode(nil, digits)
	return data
}

func base64Digit(r rune) rune {
	switch {
	case r == '-':
		return '+'
	case r == '_':
		return '/'
	case r == '+', r == '/', '0' <= r && r <= '9', 'A' <= r && r <= 'Z', 'a' <= r && r <= 'z':
		return r
	}
	return -1
}
