package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"
)

// textPieceBytes is how much of a longText is encoded at a time.
const textPieceBytes = 32 << 10

// jsonField is a member of an object. Its value is a string, a number, a bool or a longText.
type jsonField struct {
	name  string
	value any
}

// longText is printed as a string.
type longText []byte

// MarshalText lets the encoder read the bytes where they are.
func (t longText) MarshalText() ([]byte, error) { return t, nil }

// printObject writes what printJSON would, without holding it: JSON takes six bytes for each NUL
// that a command prints, and encoding/json keeps several copies of a whole value.
func printObject(to io.Writer, fields []jsonField) error {
	out := bufio.NewWriterSize(to, 64<<10) // it keeps its first error for Flush
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encode := func(value any) []byte {
		encoded.Reset()
		_ = encoder.Encode(value) // none of a field's types can fail
		return bytes.TrimSuffix(encoded.Bytes(), []byte("\n"))
	}
	separator := "{"
	for _, field := range fields {
		fmt.Fprintf(out, "%s\n  %q: ", separator, field.name)
		separator = ","
		text, isLong := field.value.(longText)
		if !isLong {
			_, _ = out.Write(encode(field.value))
			continue
		}
		_ = out.WriteByte('"')
		for len(text) > 0 {
			end := pieceEnd(text)
			quoted := encode(text[:end])
			_, _ = out.Write(quoted[1 : len(quoted)-1])
			text = text[end:]
		}
		_ = out.WriteByte('"')
	}
	fmt.Fprint(out, "\n}\n")
	return out.Flush()
}

// pieceEnd says where the first piece of text ends, which is never within a character.
func pieceEnd(text []byte) int {
	if len(text) <= textPieceBytes {
		return len(text)
	}
	for end := textPieceBytes; end > textPieceBytes-utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return end
		}
	}
	return textPieceBytes // these bytes are no character
}
