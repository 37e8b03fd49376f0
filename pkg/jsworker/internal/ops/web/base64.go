package web

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

func init() {
	register("base64.encode", func(c *op.Call) (any, error) {
		return op.Text(base64.StdEncoding.AppendEncode(nil, c.Bytes(0))), nil
	})
	register("base64.decode", func(c *op.Call) (any, error) { return decodeForgiving(c.Bytes(0)) })
	register("base64.btoa", btoa)
	register("base64.atob", atob)
}

func btoa(c *op.Call) (any, error) {
	data := make([]byte, 0, len(c.Bytes(0)))
	for _, r := range string(c.Bytes(0)) {
		if r > 0xff {
			return nil, op.Errorf(
				"InvalidCharacterError",
				"btoa takes only characters up to U+00FF; encode the text as UTF-8 first",
			)
		}
		data = append(data, byte(r))
	}
	return op.Text(base64.StdEncoding.AppendEncode(nil, data)), nil
}

func atob(c *op.Call) (any, error) {
	data, err := decodeForgiving(c.Bytes(0))
	if err != nil {
		return nil, err
	}
	text := make(op.Text, 0, len(data)+len(data)/2)
	for _, b := range data {
		text = utf8.AppendRune(text, rune(b))
	}
	return text, nil
}

// decodeForgiving is the Infra standard's forgiving-base64 decode.
func decodeForgiving(text []byte) ([]byte, error) {
	compact := make([]byte, 0, len(text))
	for _, b := range text {
		if b != ' ' && b != '\t' && b != '\n' && b != '\f' && b != '\r' {
			compact = append(compact, b)
		}
	}
	if len(compact)%4 == 0 {
		compact = bytes.TrimSuffix(bytes.TrimSuffix(compact, []byte("=")), []byte("="))
	}
	data, err := base64.RawStdEncoding.AppendDecode([]byte{}, compact)
	if err != nil {
		return nil, op.Errorf("InvalidCharacterError", "The text is not valid base64")
	}
	return data, nil
}
