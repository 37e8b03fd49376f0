package compiler

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

const (
	metaName      = "__importMeta"
	metaSpecifier = "nativesandbox:meta"
	selfSpecifier = "nativesandbox:self"
	mapComment    = "//# sourceMappingURL="
)

// syntaxWasm stands for WebAssembly, for which esbuild has no loader.
const syntaxWasm = api.LoaderCopy

func syntaxOf(name string) api.Loader {
	switch strings.ToLower(path.Ext(name)) {
	case ".js", ".mjs", ".cjs":
		return api.LoaderJS
	case ".jsx":
		return api.LoaderJSX
	case ".tsx":
		return api.LoaderTSX
	case ".json":
		return api.LoaderJSON
	case ".wasm":
		return syntaxWasm
	case ".txt", ".html", ".sql", ".md", ".css", ".svg":
		return api.LoaderText
	case ".bin":
		return api.LoaderBinary
	case ".node":
		return api.LoaderNone
	}
	return api.LoaderTS
}

// prepare returns what esbuild is to parse for a module that is imported with that type attribute.
func (b *builder) prepare(name string, loaded module, attribute string) (string, api.Loader, error) {
	syntax := loaded.syntax
	byAttribute := map[string]api.Loader{"json": api.LoaderJSON, "text": api.LoaderText, "bytes": api.LoaderBinary}
	if asked, ok := byAttribute[attribute]; ok {
		syntax = asked
	}
	switch syntax {
	case api.LoaderNone:
		return "", api.LoaderJS, fmt.Errorf("%s is a native add-on, which cannot run in an isolate", name)
	case api.LoaderBinary:
		return string(loaded.source), syntax, nil
	case syntaxWasm:
		if b.job.Workflow {
			return "", api.LoaderJS, fmt.Errorf("cannot import %s: a workflow has no WebAssembly", name)
		}
		b.linked.Store(true)
		code, err := wasmModule(name, loaded.source)
		return code, api.LoaderJS, err
	}
	code := string(bundle.DecodeText(loaded.source))
	if syntax == api.LoaderText || syntax == api.LoaderJSON {
		return code, syntax, nil
	}
	if standIn, ok := b.commonJSStandIn(name, code); ok {
		b.keepAsUTF8(name)
		return standIn, api.LoaderJS, nil
	}
	if rest, found := strings.CutPrefix(code, "#!"); found {
		code = "//" + rest
	}
	// All that is added goes at the end, where it moves no line or column.
	inlineMap := loaded.sourceMap
	if inlineMap == nil {
		inlineMap = inlineSourceMap(code)
	}
	code = b.maskComputedImports(name, code)
	if usesMeta(code) && !b.alone {
		code += fmt.Sprintf("%s;import %s from %q;", endOfSource, metaName, metaSpecifier)
	}
	if b.wrapped && name == b.job.Entry {
		code += endOfSource + importsItself
	}
	return code + endOfSource + mapComment + sourceMapURL(name, inlineMap), syntax, nil
}

// endOfSource sets our additions apart. Errors that are found after it belong to the last line before it.
const endOfSource = "\n/*end*/"

func usesMeta(code string) bool {
	return strings.Contains(code, "import.meta") || strings.Contains(code, "__dirname") ||
		strings.Contains(code, "__filename")
}

func metaObject(name string, main bool) string {
	file := path.Join("/bundle", name)
	address := quote((&url.URL{Scheme: "file", Path: file}).String())
	return fmt.Sprintf(`{ url: %s, filename: %s, dirname: %s, main: %t,
  resolve: (name) => /^(\.{0,2}\/|[a-z]+:)/.test(name) ? new URL(name, %[1]s).href : name }`,
		address, quote(file), quote(path.Dir(file)), main)
}

// sourceMapReference returns the URL in a module's closing source map comment.
func sourceMapReference(code string) string {
	code = strings.TrimSpace(code)
	reference, _ := strings.CutPrefix(code[strings.LastIndexByte(code, '\n')+1:], mapComment)
	if !strings.HasSuffix(code, mapComment+reference) {
		return ""
	}
	return reference
}

func inlineSourceMap(code string) []byte {
	reference := sourceMapReference(code)
	_, encoded, found := strings.Cut(reference, ";base64,")
	if !found || !strings.HasPrefix(reference, "data:") {
		return nil
	}
	decoded, _ := base64.StdEncoding.DecodeString(encoded) // a broken map is as good as none
	return decoded
}

// sourceMapURL is for the last comment of a module, which overrides any that would have esbuild read a file.
func sourceMapURL(name string, sourceMap []byte) string {
	renamed, err := renameSources(sourceMap, func(source string) string {
		if !path.IsAbs(source) && schemeOf(source) == "" {
			return sourceSpace + ":" + path.Join(path.Dir(name), source)
		}
		return sourceSpace + ":" + path.Join(path.Dir(name), path.Base(source))
	})
	if err != nil {
		return "none:"
	}
	return "data:application/json;base64," + base64.StdEncoding.EncodeToString(renamed)
}

// renameSources also drops the sources' text, which /bundle holds.
func renameSources(sourceMap []byte, rename func(string) string) ([]byte, error) {
	var parsed struct {
		Version  int             `json:"version"`
		Sources  []string        `json:"sources"`
		Names    []string        `json:"names"`
		Mappings json.RawMessage `json:"mappings"`
	}
	if err := json.Unmarshal(sourceMap, &parsed); err != nil {
		return nil, err
	}
	for i, source := range parsed.Sources {
		parsed.Sources[i] = rename(source)
	}
	return json.Marshal(parsed)
}
