package compiler

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

// While a module awaits at its top level, those that do not import it run on. esbuild would have them wait.
// So if an imported module awaits, each is made a function, and a module starts all its imports before it waits.

// importsItself, at the end of the entry, makes esbuild wrap every module in a function.
const importsItself = `;void (() => import("` + selfSpecifier + `"));`

// withoutAwait makes each top-level await an error, which is how we learn of them.
var withoutAwait = map[string]bool{"top-level-await": false}

// modulesThatAwait returns the files of the errors that withoutAwait caused.
func modulesThatAwait(errors []api.Message) (names []string) {
	for _, message := range errors {
		if strings.HasPrefix(message.Text, "Top-level await is not available") && message.Location != nil {
			names = append(names, sourceName(message.Location.File))
		}
	}
	return names
}

var (
	// wrapperStart matches the start of a wrapped module that waits, and the lines in which it runs its imports.
	wrapperStart = regexp.MustCompile(`(?m)^var init_[\w$]+ = __esm\d*\(\{\n  async "` + sourceSpace + `:.*"\(\) \{\n` +
		`(?:    (?:"use strict"|(?:await )?init_[\w$]+\(\)|[\w$]+ = __toESM\(require_.*|__reExport\(.*);\n)+`)
	awaitedImport = regexp.MustCompile(`await (init_[\w$]+\(\));`)
)

// startImportsTogether adds no line, so the source map still holds. A second call of init_ gives the first's promise.
func startImportsTogether(code []byte) []byte {
	return wrapperStart.ReplaceAllFunc(code, func(start []byte) []byte {
		var calls [][]byte
		for _, match := range awaitedImport.FindAllSubmatch(start, -1) {
			calls = append(calls, match[1])
		}
		if calls == nil {
			return start
		}
		started := bytes.TrimSuffix(awaitedImport.ReplaceAll(start, []byte("$1;")), []byte("\n"))
		return append(started, " await Promise.all(["+string(bytes.Join(calls, []byte(", ")))+"]);\n"...)
	})
}
