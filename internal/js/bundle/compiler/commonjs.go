package compiler

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

// Linked into an ES module, CommonJS would run in strict mode and have no require.main. So a CommonJS file is left
// as it is, for the worker to compile when it is first required. A stand-in links it to the modules that it names.
const (
	commonJSRunner = "__runCommonJS"
	commonJSImport = `import { run as ` + commonJSRunner + ` } from "nativesandbox:commonjs";` + "\n"
)

// commonJSStandIn returns the code to link in place of a file, unless that file has to be linked itself.
func (b *builder) commonJSStandIn(name, code string) (standIn string, ok bool) {
	if !b.mayBeCommonJS(name, code) {
		return "", false
	}
	masked := b.maskComputedImports(name, code)
	if strings.Contains(masked, maskedImport) {
		return "", false
	}
	found, ok := scan(masked)
	isPlainScript := found.Format == "" && len(found.Imports) == 0 && path.Ext(name) != ".cjs" && !inPackage(name)
	if !ok || found.Format == "esm" || isPlainScript {
		return "", false
	}
	var table strings.Builder
	for _, imported := range found.Imports {
		switch imported.Kind {
		case "require-call":
			fmt.Fprintf(&table, "[%s, () => require(%[1]s)],", quote(imported.Path))
		case "dynamic-import": // only linked code can import what is linked
			return "", false
		}
	}
	b.usesCommonJS.Store(true)
	b.linked.Store(true)
	return fmt.Sprintf("%s(%s, module, %t, [%s]);", commonJSRunner, quote(name), name == b.job.Entry, &table), true
}

// mayBeCommonJS rules out what it can without parsing, and files that need a change from the compiler.
func (b *builder) mayBeCommonJS(name, code string) bool {
	folder, inFolder := b.sources.(*folderSources)
	if !inFolder || syntaxOf(name) != api.LoaderJS || path.Ext(name) == ".mjs" || folder.describe(name).esm {
		return false
	}
	for replaced := range b.job.Define {
		if strings.Contains(code, replaced) {
			return false
		}
	}
	hasOwnMap := sourceMapReference(code) != "" && !inPackage(name)
	looksLikeModule := strings.Contains(code, "\nexport ") && !strings.Contains(code, "exports")
	return !hasOwnMap && !looksLikeModule && !strings.Contains(code, "import.meta")
}

// scanned is what esbuild's metafile says of one source.
type scanned struct {
	Format  string // "esm", "cjs", or empty if it exports nothing
	Imports []struct{ Path, Kind string }
}

// scan parses a file alone. If that fails, linking it will say why.
func scan(code string) (scanned, bool) {
	leaveOut := func(args api.OnResolveArgs) (api.OnResolveResult, error) {
		return api.OnResolveResult{Path: args.Path, External: true}, nil
	}
	result := api.Build(api.BuildOptions{
		Stdin:            &api.StdinOptions{Contents: code, ResolveDir: nowhere()},
		AbsWorkingDir:    "/",
		Bundle:           true,
		Format:           api.FormatCommonJS,
		Platform:         api.PlatformNeutral,
		Metafile:         true,
		MinifyWhitespace: true,
		TsconfigRaw:      "{}",
		LogLevel:         api.LogLevelSilent,
		LogOverride:      searchesAreErrors,
		Plugins: []api.Plugin{{Name: "scan", Setup: func(plugin api.PluginBuild) {
			plugin.OnResolve(api.OnResolveOptions{Filter: ".*"}, leaveOut)
			plugin.OnLoad(api.OnLoadOptions{Filter: ".*"}, func(api.OnLoadArgs) (api.OnLoadResult, error) {
				return api.OnLoadResult{}, errComputedImport
			})
		}}},
	})
	var metafile struct{ Inputs map[string]scanned }
	if len(result.Errors) > 0 || json.Unmarshal([]byte(result.Metafile), &metafile) != nil {
		return scanned{}, false
	}
	found, ok := metafile.Inputs["<stdin>"]
	return found, ok
}
