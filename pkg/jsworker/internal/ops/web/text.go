package web

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"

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

// decodeLegacy returns how many bytes at the end must be given again with the next
// piece of a stream, a space, and the text.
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
	var text []byte
	used := len(data)
	if table, ok := found.(*charmap.Charmap); ok {
		text = decodeSingleBytes(table, data)
	} else if stream && name == "iso-2022-jp" {
		used = 0 // its shift state lasts from piece to piece, so it waits for the last
	} else {
		text = make([]byte, 3*len(data)+utf8.UTFMax)
		var written int
		written, used, err = found.NewDecoder().Transform(text, data, !stream)
		if err != nil && !errors.Is(err, transform.ErrShortSrc) {
			return nil, err
		}
		text = text[:written]
	}
	if fatal && bytes.Contains(text, []byte("\ufffd")) {
		// A few encodings can spell U+FFFD itself.
		again, err := found.NewEncoder().Bytes(text)
		if err != nil || !bytes.Equal(again, data[:used]) {
			return nil, malformed(name)
		}
	}
	return op.Text(append([]byte(strconv.Itoa(len(data)-used)+" "), text...)), nil
}

// decodeSingleBytes maps unassigned bytes from 0x80 to 0x9F to the C1 controls,
// as the standard does and charmap does not.
func decodeSingleBytes(table *charmap.Charmap, data []byte) []byte {
	text := make([]byte, 0, len(data))
	for _, b := range data {
		r := table.DecodeByte(b)
		if r == utf8.RuneError && b < 0xa0 {
			r = rune(b)
		}
		text = utf8.AppendRune(text, r)
	}
	return text
}
