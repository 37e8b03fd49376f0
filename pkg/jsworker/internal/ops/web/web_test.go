package web

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// What these ops return is tested from JavaScript, in internal/js/webtest.

type task struct{ cleanups []func() }

func (t *task) Own(release func()) func() {
	t.cleanups = append(t.cleanups, release)
	return func() {}
}

func newCall(args ...any) *op.Call {
	call := &op.Call{Task: &task{}, Realm: &op.Realm{}}
	for _, arg := range args {
		switch arg := arg.(type) {
		case string:
			call.Args = append(call.Args, op.Value{Kind: op.KindString, Data: []byte(arg)})
		case []byte:
			call.Args = append(call.Args, op.Value{Kind: op.KindBytes, Data: arg})
		case int:
			call.Args = append(call.Args, op.Value{Kind: op.KindNumber, Number: float64(arg)})
		}
	}
	return call
}

// runCodec feeds a codec in pieces, as the prelude does, and stops after a megabyte of output.
func runCodec(c codec, input []byte, piece int) (output []byte, err error) {
	defer c.close()
	for hungry := true; len(output) < 1<<20; {
		var given, got []byte
		if hungry {
			given = input[:min(piece, len(input))]
			input = input[len(given):]
		}
		then := moreInput
		if hungry && len(given) == 0 {
			then = endOfInput
		}
		got, err = c.step(given, then)
		if errors.Is(err, io.EOF) {
			return output, nil
		} else if err != nil {
			return output, err
		}
		output = append(output, got...)
		hungry = len(got) == 0
	}
	return output, nil
}

func TestACodecEndsWithItsTask(t *testing.T) {
	before := runtime.NumGoroutine()
	call := newCall("gzip", 0, "{}")
	for range maxOpenCodecs {
		id, err := openCodec(call)
		if err != nil {
			t.Fatal(err)
		}
		if id.(int)%2 == 0 { // half are waiting for more, and half have not begun
			_, _ = codecs.Get(call).open[id.(int)].step([]byte{0x1f}, moreInput)
		}
	}
	for _, cleanup := range call.Task.(*task).cleanups {
		cleanup()
	}
	for deadline := time.Now().Add(30 * time.Second); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines are left", runtime.NumGoroutine()-before)
		}
	}
	if open := len(codecs.Get(call).open); open > 0 {
		t.Errorf("%d codecs are left", open)
	}
}

func TestAnInputOverTheLimitIsRefused(t *testing.T) {
	id, _ := op.ID("crypto.digest")
	_, err := op.ByID(id).Sync(newCall("SHA-256", make([]byte, maxInput+1)))
	refusal, ok := errors.AsType[*op.Error](err)
	if !ok || refusal.Name != "RangeError" {
		t.Errorf("got %v", err)
	}
}

func FuzzCodecs(f *testing.F) {
	formats := []string{"gzip", "deflate", "deflate-raw", "brotli", "zstd"}
	for format := range formats {
		f.Add([]byte("\x1f\x8b\x08\x00hello hello"), uint8(format), uint8(3))
	}
	f.Fuzz(func(t *testing.T, data []byte, choice, size uint8) {
		format := formats[int(choice)%len(formats)]
		piece := int(size) + 1
		_, _ = runCodec(newDecompressor(format, codecSettings{}), data, piece) // it must end, whatever it is given
		packer, _ := newCompressor(format, codecSettings{})
		packed, _ := runCodec(packer, data, piece)
		back, err := runCodec(newDecompressor(format, codecSettings{}), packed, piece)
		if err != nil || !bytes.Equal(back, data) {
			t.Errorf("%s gave back %q, %v", format, back, err)
		}
	})
}

func FuzzBase64(f *testing.F) {
	f.Add([]byte(" YQ=\n="))
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, err := decodeForgiving(data)
		if err == nil && len(decoded) > len(data)*3/4 {
			t.Errorf("%q became %q", data, decoded)
		}
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawStdEncoding} {
			back, err := decodeForgiving(encoding.AppendEncode(nil, data))
			if err != nil || !bytes.Equal(back, data) {
				t.Errorf("%q came back as %q, %v", data, back, err)
			}
		}
	})
}

// A key that is imported can be exported in each format, and imported from it as the same key.
func FuzzImportKey(f *testing.F) {
	families := []string{"P-256", "P-521", familyEd25519, familyX25519, familyRSA}
	formats := []string{"jwk", "spki", "pkcs8", "raw"}
	for index, family := range families[:4] {
		pair, _ := generateOnCurve(newCall(family))
		for _, key := range pair.([]keyInfo) {
			for choice, format := range formats {
				if data, ok := exported(key, format); ok {
					f.Add(data, uint8(index), uint8(choice))
				}
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, index, choice uint8) {
		family := families[int(index)%len(families)]
		key, err := checkedKey(family, formats[int(choice)%len(formats)], data)
		if err != nil {
			return
		}
		for _, format := range formats {
			if data, ok := exported(key, format); ok {
				again, err := checkedKey(family, format, data)
				if err != nil || again.Material != key.Material {
					t.Errorf("as %s it came back as %v, %v", format, again, err)
				}
			}
		}
	})
}

func exported(key keyInfo, format string) ([]byte, bool) {
	result, err := exportKey(newCall(key.Material, format))
	data, isBytes := result.([]byte)
	if err == nil && !isBytes {
		data, err = json.Marshal(result)
	}
	return data, err == nil
}

func FuzzDecodeLegacy(f *testing.F) {
	names := []string{"utf-16le", "utf-16be", "iso-8859-8-i", "windows-1252", "x-user-defined"}
	f.Add([]byte("\x3d\xd8\x00\xde\x81"), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, choice uint8) {
		name := names[int(choice)%len(names)]
		result, err := decodeLegacy(newCall(name, data, 0, 0))
		if err != nil || !bytes.HasPrefix(result.(op.Text), []byte("0 ")) || !utf8.Valid(result.(op.Text)) {
			t.Errorf("%s gave %q, %v", name, result, err)
		}
	})
}
