package printer

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode/utf8"
)

// textPieceBytes is how much of a LongText is encoded at a time.
const textPieceBytes = 32 << 10

// Field is a member of an object. Its value is a LongText, or JSON that fits on one line.
type Field struct {
	Name  string
	Value any
}

// LongText is printed as a string.
type LongText []byte

// MarshalText lets the encoder read the bytes where they are.
func (t LongText) MarshalText() ([]byte, error) { return t, nil }

// Object writes what JSON would, without holding it: JSON takes six bytes for each NUL
// that a command prints, and encoding/json keeps several copies of a whole value.
func Object(to io.Writer, fields []Field) error {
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
		fmt.Fprintf(out, "%s\n  %q: ", separator, field.Name)
		separator = ","
		text, isLong := field.Value.(LongText)
		if !isLong {
			_, _ = out.Write(encode(field.Value))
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

// FieldsOf returns the members of a flat struct's JSON form, in their order.
func FieldsOf(value any) ([]Field, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	if _, err := decoder.Token(); err != nil { // the opening brace
		return nil, err
	}
	var fields []Field
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		field := Field{Name: fmt.Sprint(name)}
		if err := decoder.Decode(&field.Value); err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	return fields, nil
}
