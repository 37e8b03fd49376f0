package web

import (
	"encoding/binary"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const maxLegacyText = 32 << 20

func init() {
	register("text.encode", func(c *op.Call) (any, error) { return c.Bytes(0), nil })
	register("text.decodeUTF8", decodeUTF8)
	register("text.encodingOf", encodingOf)
	register("text.decodeLegacy", decodeLegacy)
}

func malformed(encoding string) error {
	return &op.Error{
		Name:       "TypeError",
		Message:    "The data is not valid " + encoding,
		Properties: map[string]any{"code": "ERR_ENCODING_INVALID_ENCODED_DATA"},
	}
}

// decodeUTF8 leaves malformed bytes to V8, which replaces them as the Encoding standard says.
func decodeUTF8(c *op.Call) (any, error) {
	fatal := c.Bool(1)
	if fatal && !utf8.Valid(c.Bytes(0)) {
		return nil, malformed("utf-8")
	}
	return op.Text(c.Bytes(0)), nil
}

// encodingOf returns the name for a label, if TextDecoder supports it.
func encodingOf(c *op.Call) (any, error) {
	label := strings.Trim(c.String(0), "\t\n\f\r ")
	found, err := htmlindex.Get(label)
	if err != nil || found == encoding.Replacement ||
		strings.ContainsFunc(label, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, nil
	}
	return htmlindex.Name(found)
}

// decodeLegacy decodes UTF-16 and the encodings of single bytes. It returns how many bytes at the end
// must be given again with the next piece of a stream, a space, and the text.
func decodeLegacy(c *op.Call) (any, error) {
	name := c.String(0)
	data := c.Bytes(1)
	fatal := c.Bool(2)
	stream := c.Bool(3)
	if len(data) > maxLegacyText {
		return nil, op.Errorf(
			"RangeError",
			"%s is decoded at most %d MiB at a time; use { stream: true }",
			name,
			maxLegacyText>>20,
		)
	}
	found, err := htmlindex.Get(name)
	if err != nil {
		return nil, err
	}
	var decoded decodedText
	switch table, singleByte := found.(*charmap.Charmap); {
	case singleByte:
		decoded = decodeSingleBytes(table, data)
	case name == "iso-8859-8-i":
		decoded = decodeSingleBytes(charmap.ISO8859_8, data)
	case name == "utf-16le":
		decoded = decodeUTF16(binary.LittleEndian, data)
	case name == "utf-16be":
		decoded = decodeUTF16(binary.BigEndian, data)
	default:
		return nil, op.Errorf("RangeError", "%s is neither UTF-16 nor an encoding of single bytes", name)
	}
	if decoded.unfinished > 0 && !stream {
		decoded.unfinished = 0
		decoded.addError()
	}
	if fatal && decoded.malformed {
		return nil, malformed(name)
	}
	return op.Text(append([]byte(strconv.Itoa(decoded.unfinished)+" "), decoded.text...)), nil
}

type decodedText struct {
	text       []byte
	malformed  bool
	unfinished int // the bytes at the end that are only the start of a character
}

func (d *decodedText) add(r rune) { d.text = utf8.AppendRune(d.text, r) }

func (d *decodedText) addError() {
	d.add(utf8.RuneError)
	d.malformed = true
}

// decodeUTF16 keeps the unit after a lone surrogate, as the standard does and x/text does not always.
func decodeUTF16(order binary.ByteOrder, data []byte) decodedText {
	const firstTrail = 0xdc00
	decoded := decodedText{text: make([]byte, 0, len(data))}
	for len(data) >= 2 {
		unit := rune(order.Uint16(data))
		if !utf16.IsSurrogate(unit) {
			decoded.add(unit)
		} else if unit >= firstTrail {
			decoded.addError()
		} else if len(data) < 4 {
			break
		} else if pair := utf16.DecodeRune(unit, rune(order.Uint16(data[2:]))); pair == utf8.RuneError {
			decoded.addError()
		} else {
			decoded.add(pair)
			data = data[2:]
		}
		data = data[2:]
	}
	decoded.unfinished = len(data)
	return decoded
}

// decodeSingleBytes maps unassigned bytes from 0x80 to 0x9F to the C1 controls,
// as the standard does and charmap does not.
func decodeSingleBytes(table *charmap.Charmap, data []byte) decodedText {
	decoded := decodedText{text: make([]byte, 0, len(data))}
	for _, b := range data {
		switch r := table.DecodeByte(b); {
		case r != utf8.RuneError:
			decoded.add(r)
		case b < 0xa0:
			decoded.add(rune(b))
		default:
			decoded.addError()
		}
	}
	return decoded
}
