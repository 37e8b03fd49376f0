package printer

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func TestLongTextIsPrintedAsOneStringWhereverItsPiecesEnd(t *testing.T) {
	const awkward = "😀€\x00\"<\xff\x80\x80\x80\x80😀\x80\xf0\x9f\u2028"
	for shift := range len(awkward) + 1 {
		text := strings.Repeat("a", textPieceBytes-shift) + awkward
		var got, want bytes.Buffer
		fields := []Field{{"code", 1}, {"empty", LongText{}}, {"text", LongText(text)}}
		if err := Object(&got, fields); err != nil {
			t.Fatal(err)
		}
		encoder := json.NewEncoder(&want)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(map[string]any{"code": 1, "empty": "", "text": text}); err != nil {
			t.Fatal(err)
		}
		if got.String() != want.String() {
			t.Errorf("shifted by %d, it ends with %q", shift, got.Bytes()[textPieceBytes:])
		}
	}
}

func TestFieldsOfKeepsOrderAndLargeNumbers(t *testing.T) {
	fields, err := FieldsOf(struct {
		Size   int64  `json:"size"`
		Absent string `json:"absent,omitempty"`
		Name   string `json:"name"`
	}{Size: 1<<62 + 1, Name: "<a>"})
	if err != nil {
		t.Fatal(err)
	}
	var got bytes.Buffer
	if err := Object(&got, fields); err != nil {
		t.Fatal(err)
	}
	if want := "{\n  \"size\": 4611686018427387905,\n  \"name\": \"<a>\"\n}\n"; got.String() != want {
		t.Errorf("got %s, want %s", &got, want)
	}
}
