package workflow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Limits on the JSON that callers give.
const (
	MaxInputBytes = 4 << 20
	maxInputDepth = 1000
)

// ParseJSON checks JSON from a caller against the limits, and returns it compacted.
func ParseJSON(text []byte) (json.RawMessage, error) {
	if len(text) > MaxInputBytes {
		return nil, fmt.Errorf("is over the limit of %d MiB", MaxInputBytes>>20)
	}
	if !utf8.Valid(text) {
		return nil, errors.New("is not UTF-8; save it as UTF-8")
	}
	text, err := unicode.UTF8BOM.NewDecoder().Bytes(text) // drops a byte-order mark
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		return nil, fmt.Errorf("is not JSON at %s: %w", placeOfFault(text), err)
	}
	if err := checkDepth(compact.Bytes()); err != nil {
		return nil, err
	}
	if err := checkNumbers(compact.Bytes(), mayRound); err != nil {
		return nil, err
	}
	return compact.Bytes(), nil
}

func checkDepth(text json.RawMessage) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for depth := 0; depth <= maxInputDepth; {
		token, err := decoder.Token()
		switch {
		case err != nil:
			return nil // the end of the text
		case token == json.Delim('[') || token == json.Delim('{'):
			depth++
		case token == json.Delim(']') || token == json.Delim('}'):
			depth--
		}
	}
	return fmt.Errorf("is nested more than %d levels deep", maxInputDepth)
}

// placeOfFault parses again, because Compact's errors have no offset.
func placeOfFault(text []byte) string {
	err := json.Unmarshal(text, new(json.RawMessage))
	if fault, ok := errors.AsType[*json.SyntaxError](err); ok {
		text = text[:max(fault.Offset-1, 0)]
	}
	lastLine := text[bytes.LastIndexByte(text, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", bytes.Count(text, []byte("\n"))+1, utf8.RuneCount(lastLine)+1)
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}
