package compiler

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

const (
	wasmMagic         = "\x00asm\x01\x00\x00\x00"
	wasmImportSection = 2
	wasmExportSection = 7
)

// wasmModule is JavaScript that stands for a WebAssembly file. Its default export is the
// compiled module, as in Workers; the others are those of an instance, as in Deno.
// The instance is only made if one of them is used.
func wasmModule(name string, data []byte) (string, error) {
	imports, exports, ok := wasmNames(data)
	if !ok {
		return "", fmt.Errorf("%s is not a WebAssembly module, or is cut off", name)
	}
	var code, linked strings.Builder
	for i, from := range imports {
		if isRelative(from) {
			fmt.Fprintf(&code, "import * as import%d from %s;\n", i, quote(from))
			fmt.Fprintf(&linked, "%s: import%d, ", quote(from), i)
		}
	}
	fmt.Fprintf(&code, `import bytes from %q with { type: "bytes" };
const compiled = new WebAssembly.Module(bytes);
let instance;
const exported = (name) => (instance ??= new WebAssembly.Instance(compiled, { %s})).exports[name];
`, selfSpecifier, &linked)
	for i, export := range exports {
		fmt.Fprintf(
			&code,
			"const export%d = /* @__PURE__ */ exported(%s); export { export%[1]d as %[2]s };\n",
			i,
			quote(export),
		)
	}
	if !slices.Contains(exports, "default") {
		code.WriteString("export default compiled;\n")
	}
	return code.String() + mapComment + "none:", nil
}

// wasmNames returns the modules that a WebAssembly file imports from, and what it exports.
func wasmNames(data []byte) (imports, exports []string, ok bool) {
	rest, ok := bytes.CutPrefix(data, []byte(wasmMagic))
	file := wasmReader{rest, !ok}
	for len(file.data) > 0 && !file.failed {
		id := file.number()
		section := wasmReader{data: file.bytes()}
		if id != wasmImportSection && id != wasmExportSection {
			continue
		}
		for count := section.number(); count > 0 && !section.failed; count-- {
			name := string(section.bytes())
			if id == wasmExportSection {
				exports = append(exports, name)
				section.number() // kind
				section.number() // index
			} else {
				imports = append(imports, name)
				section.bytes() // field
				section.skipImportType()
			}
		}
		file.failed = file.failed || section.failed
	}
	slices.Sort(imports)
	return slices.Compact(imports), exports, !file.failed
}

type wasmReader struct {
	data   []byte
	failed bool
}

func (r *wasmReader) number() uint64 {
	value, size := binary.Uvarint(r.data)
	if size <= 0 {
		r.failed = true
		return 0
	}
	r.data = r.data[size:]
	return value
}

func (r *wasmReader) bytes() (taken []byte) {
	size := r.number()
	if size > uint64(len(r.data)) {
		r.failed = true
		return nil
	}
	taken = r.data[:size]
	r.data = r.data[size:]
	return taken
}

func (r *wasmReader) skipImportType() {
	const function, table, memory, global, tag = 0, 1, 2, 3, 4
	kind := r.number()
	if kind == table || kind == global {
		valueType := r.number()
		if valueType == 0x63 || valueType == 0x64 { // a reference, with its heap type
			r.number()
		}
	}
	first := r.number()
	switch kind {
	case function, global:
	case table, memory:
		r.number()
		if first&1 != 0 { // it has a maximum
			r.number()
		}
	case tag:
		r.number()
	default:
		r.failed = true
	}
}
