package compiler

import "testing"

var ErrComputedImport = errComputedImport

// AddWasm exports add(i32, i32).
const AddWasm = wasmMagic + "\x01\x07\x01\x60\x02\x7f\x7f\x01\x7f\x03\x02\x01\x00" +
	"\x07\x07\x01\x03add\x00\x00\x0a\x09\x01\x07\x00\x20\x00\x20\x01\x6a\x0b"

// RelayWasm imports f() from ./f.js and exports it as g.
const RelayWasm = wasmMagic + "\x01\x05\x01\x60\x00\x01\x7f\x02\x0c\x01\x06./f.js\x01f\x00\x00\x07\x05\x01\x01g\x00\x00"

func FuzzWasmNames(f *testing.F) {
	f.Add([]byte(AddWasm))
	f.Add([]byte(RelayWasm))
	f.Fuzz(func(t *testing.T, data []byte) {
		if imports, exports, _ := wasmNames(data); len(imports)+len(exports) > len(data) {
			t.Error("more names than bytes")
		}
	})
}
