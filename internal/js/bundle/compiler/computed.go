package compiler

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
)

// esbuild answers import("./pages/" + name) by searching the host's folders itself, and no
// option stops it. So such calls are masked while it works, and the search is done here.
// A mask is taken off afterwards, also where it was only in a string.
const (
	maskedImport = "$mp0rt"
	maskedDot    = "_d0t_mask_"
	importerName = "__importComputed"
)

var errComputedImport = errors.New(
	"a computed import path must begin with a plain string, as in import(`./pages/${name}.js`)",
)

// computedCall matches up to the point where a relative path turns out to be computed.
var computedCall = sync.OnceValue(func() *regexp.Regexp {
	const start = `(\.\.?/[^"'\x60$\n\\]*)`
	return regexp.MustCompile(
		`^(import|require)\s*\(\s*(?:/\*[^*]*\*/\s*)*` +
			`(?:["'\x60]` + start + `["'\x60]\s*\+|\x60` + start + `\$\{)([^()\n]*)`,
	)
})

// nowhere is the folder that esbuild searches for a call that is spelled to slip past the mask.
// It cannot exist, and is deep so that "../" does not lead out of it.
var nowhere = sync.OnceValue(func() string { return strings.Repeat("/\x00", 256) })

func (b *builder) maskComputedImports(name, code string) string {
	var table strings.Builder
	masked := false
	code = replaceCalls(code, "import", func(call, prefix, rest string) string {
		masked = true
		for _, specifier := range b.candidates(name, prefix, rest) {
			fmt.Fprintf(&table, "case %s: return import(%[1]s);", quote(specifier))
		}
		return maskedImport + strings.TrimPrefix(call, "import")
	})
	code = replaceCalls(code, "require", func(call, prefix, _ string) string {
		return strings.Replace(call, prefix, maskedDot+prefix[1:], 1)
	})
	if !masked {
		return code
	}
	return code + endOfSource + fmt.Sprintf(`;function %s(name) { switch (name) { %s }
  return Promise.reject(Object.assign(new Error("cannot find " + name + " in the bundle"), `+
		`{ code: "ERR_MODULE_NOT_FOUND" })); }`, importerName, &table)
}

func replaceCalls(code, callee string, replace func(call, prefix, rest string) string) string {
	const window = 512
	var out strings.Builder
	done := 0
	for at := 0; ; at += len(callee) {
		next := strings.Index(code[at:], callee)
		if next < 0 {
			break
		}
		at += next
		isCall := strings.HasPrefix(strings.TrimLeft(code[at+len(callee):], " \t\r\n"), "(")
		if !isCall || at < done || at > 0 && (code[at-1] == '.' || isNameByte(code[at-1])) {
			continue
		}
		if match := computedCall().FindStringSubmatch(code[at:min(at+window, len(code))]); match != nil {
			out.WriteString(code[done:at] + replace(match[0], match[2]+match[3], match[4]))
			done = at + len(match[0])
		}
	}
	if done == 0 {
		return code
	}
	return out.String() + code[done:]
}

// candidates are the specifiers that a computed path could be, given its start and the text after that.
func (b *builder) candidates(importer, prefix, rest string) (specifiers []string) {
	folder, start := path.Split(prefix)
	extension := path.Ext(strings.TrimRight(rest, "\"'` "))
	if !isModuleExtension(extension) {
		extension = ""
	}
	dir := path.Join(path.Dir(importer), folder)
	for _, name := range b.sources.list(dir) {
		name = strings.TrimPrefix(name, dir+"/")
		if strings.HasPrefix(name, start) && strings.HasSuffix(name, extension) && isModuleExtension(path.Ext(name)) &&
			!strings.HasSuffix(name, ".d.ts") {
			specifiers = append(specifiers, folder+name)
		}
	}
	return specifiers
}

func unmask(code []byte) []byte {
	code = bytes.ReplaceAll(code, []byte(maskedImport), []byte("import"))
	return bytes.ReplaceAll(code, []byte(maskedDot), []byte("."))
}
