package compiler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/evanw/esbuild/pkg/api"
	"github.com/nativesandbox/nativesandbox/internal/host/plainjson"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

// esbuild's namespaces. None is "file", which is where it would read by itself.
const (
	sourceSpace    = "source"
	generatedSpace = "generated"
)

// esmSuffix on a path has esbuild import CommonJS as Node does from a package of "type": "module".
const esmSuffix = "?.mjs"

// sources are where a build's modules come from. They are called concurrently.
type sources interface {
	resolve(specifier, importer string, required bool) (target, error)
	load(name string) (module, error)
	// list names the modules beneath a folder.
	list(dir string) []string
}

// target is what an import leads to. Without a name or a builtIn it is an empty module.
type target struct {
	name    string
	builtIn string
	esm     bool // its package says "type": "module"
	pure    bool // its package says "sideEffects": false
}

type module struct {
	source    []byte
	sourceMap []byte
	syntax    api.Loader
}

type builder struct {
	sources sources
	job     bundle.Job
	alone   bool // the entry is being compiled without linking
	wrapped bool // each module is being made a function

	mutex sync.Mutex
	files map[string][]byte
	size  int
	// linked is set once an import is met that the worker could not follow as it is written.
	linked       atomic.Bool
	usesCommonJS atomic.Bool
}

// maxAloneBytes bounds what is worth compiling twice. More than this is another bundler's output.
const maxAloneBytes = 1 << 20

// searchesAreErrors stops a build in which esbuild has searched the host's folders.
var searchesAreErrors = map[string]api.LogLevel{
	"empty-glob":             api.LogLevelError,
	"ignored-dynamic-import": api.LogLevelError,
}

func build(from sources, job bundle.Job, tsconfig string) (*bundle.Program, error) {
	b := &builder{sources: from, job: job, files: map[string][]byte{}}
	result := b.compile(b.settings(tsconfig))
	if len(result.Errors) > 0 {
		return nil, describe(result.Errors)
	}
	program := &bundle.Program{Entry: job.Entry, Files: b.files}
	var err error
	for _, output := range result.OutputFiles {
		if strings.HasSuffix(output.Path, ".map") {
			program.SourceMap, err = renameSources(output.Contents, sourceName)
		} else {
			program.Code = b.finish(output.Contents)
		}
	}
	return program, err
}

func (b *builder) settings(tsconfig string) api.BuildOptions {
	define := map[string]string{
		"import.meta": metaName,
		"__dirname":   metaName + ".dirname",
		"__filename":  metaName + ".filename",
		maskedImport:  importerName,
	}
	maps.Copy(define, b.job.Define)
	return api.BuildOptions{
		EntryPoints:    []string{"nativesandbox:entry"},
		AbsWorkingDir:  "/",
		Outfile:        "/bundle.js",
		Bundle:         true,
		Format:         api.FormatESModule,
		Platform:       api.PlatformNeutral,
		Target:         api.ES2024,
		KeepNames:      true,
		LegalComments:  api.LegalCommentsNone,
		Sourcemap:      api.SourceMapExternal,
		SourcesContent: api.SourcesContentExclude,
		TsconfigRaw:    cmp.Or(tsconfig, "{}"),
		LogLevel:       api.LogLevelSilent,
		LogOverride:    searchesAreErrors,
		Define:         define,
		Plugins: []api.Plugin{{Name: "sources", Setup: func(plugin api.PluginBuild) {
			plugin.OnResolve(api.OnResolveOptions{Filter: ".*"}, b.onResolve)
			plugin.OnLoad(api.OnLoadOptions{Filter: ".*"}, b.onLoad)
		}}},
	}
}

// compile builds the program, and builds it again in another way if what it learnt calls for that.
func (b *builder) compile(settings api.BuildOptions) api.BuildResult {
	first := settings
	first.Supported = withoutAwait
	result := api.Build(first)
	awaiting := modulesThatAwait(result.Errors)
	hasFaults := len(awaiting) < len(result.Errors)

	// Linking turns top-level const and class into var, which V8 optimises far less. A lone module can do without.
	isLone := len(b.files) == 1 && !b.linked.Load() && len(b.job.Entrypoints) == 0
	b.alone = isLone && !hasFaults && b.size <= maxAloneBytes
	if !b.alone && len(awaiting) == 0 {
		return result
	}
	b.wrapped = slices.ContainsFunc(awaiting, func(name string) bool { return name != b.job.Entry })
	b.size = 0
	if b.alone {
		settings.Bundle = false
		if usesMeta(string(bundle.DecodeText(b.files[b.job.Entry]))) {
			settings.Banner = map[string]string{"js": "const " + metaName + " = " + metaObject(b.job.Entry, true) + ";"}
		}
	}
	return api.Build(settings)
}

// finish makes our own changes to esbuild's output. None moves a line.
func (b *builder) finish(code []byte) []byte {
	code = unmask(code)
	dropNeedlessNaming(code)
	if b.wrapped {
		code = startImportsTogether(code)
	}
	if b.usesCommonJS.Load() {
		code = append(code, commonJSImport...)
	}
	return code
}

func (b *builder) onResolve(args api.OnResolveArgs) (api.OnResolveResult, error) {
	importer := strings.TrimSuffix(args.Importer, esmSuffix)
	switch {
	case args.Kind == api.ResolveEntryPoint && len(b.job.Entrypoints) > 0:
		return generated("entrypoints", b.entrypointTable()), nil
	case args.Kind == api.ResolveEntryPoint:
		return b.located(b.named(b.job.Entry)), nil
	case args.Namespace == generatedSpace:
		return b.located(b.named(args.Path)), nil
	case args.Path == metaSpecifier:
		return generated("meta/"+importer, "export default "+metaObject(importer, importer == b.job.Entry)), nil
	case args.Path == selfSpecifier:
		return b.located(b.named(importer)), nil
	}
	required := args.Kind == api.ResolveJSRequireCall
	if args.Kind == api.ResolveJSRequireResolve {
		return api.OnResolveResult{Path: args.Path, External: true}, nil
	}
	to, err := b.resolve(args.Path, importer, required)
	if required || to.builtIn != args.Path || err != nil {
		b.linked.Store(true)
	}
	// As in Node and Deno, these fail when they run, where a program can catch it.
	late, ok := errors.AsType[*unavailable](err)
	if ok && (required || args.Kind == api.ResolveJSDynamicImport) {
		return generated("unavailable/"+importer+"/"+args.Path+fmt.Sprint(required), late.module(required)), nil
	}
	switch {
	case err != nil:
		return api.OnResolveResult{}, err
	case to.builtIn != "" && required && strings.HasPrefix(to.builtIn, "node:"):
		return generated(to.builtIn, requireBuiltIn(to.builtIn)), nil
	case to.builtIn != "":
		return api.OnResolveResult{Path: to.builtIn, External: true}, nil
	case to.name == "":
		return generated("empty", "module.exports = {};"), nil
	}
	return b.located(to), nil
}

// named finds a module as an import of it would, so that it is not bundled twice.
func (b *builder) named(name string) target {
	if folder, ok := b.sources.(*folderSources); ok {
		return folder.describe(name)
	}
	return target{name: name}
}

func (b *builder) located(to target) api.OnResolveResult {
	result := api.OnResolveResult{Path: to.name, Namespace: sourceSpace}
	if to.esm {
		result.Path += esmSuffix
	}
	if to.pure {
		result.SideEffects = api.SideEffectsFalse
	}
	return result
}

func generated(name, code string) api.OnResolveResult {
	return api.OnResolveResult{Path: name + ".js", Namespace: generatedSpace, PluginData: code}
}

func (b *builder) entrypointTable() string {
	code := "export const " + bundle.EntrypointsExport + " = { __proto__: null,\n"
	for _, name := range append([]string{b.job.Entry}, b.job.Entrypoints...) {
		code += fmt.Sprintf("[%s]: () => import(%[1]s),\n", quote(name))
	}
	return code + "};"
}

func (b *builder) onLoad(args api.OnLoadArgs) (api.OnLoadResult, error) {
	if code, ok := args.PluginData.(string); ok {
		return api.OnLoadResult{Contents: &code, Loader: api.LoaderJS}, nil
	}
	if args.Namespace != sourceSpace {
		return api.OnLoadResult{}, errComputedImport
	}
	name := strings.TrimSuffix(args.Path, esmSuffix)
	loaded, err := b.sources.load(name)
	if err == nil {
		err = b.keep(name, loaded.source)
	}
	if err != nil {
		return api.OnLoadResult{}, err
	}
	code, syntax, err := b.prepare(name, loaded, args.With["type"])
	return api.OnLoadResult{Contents: &code, Loader: syntax, ResolveDir: nowhere()}, err
}

func (b *builder) keep(name string, source []byte) error {
	if len(source) > bundle.MaxFileBytes {
		return bundle.TooLarge(name)
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.files[name] = source
	b.size += len(source)
	if err := bundle.CheckTotal(b.size, len(b.files)); err != nil {
		return err
	}
	OnSource(b.size)
	return nil
}

// keepAsUTF8 is for a file that the worker compiles itself.
func (b *builder) keepAsUTF8(name string) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.files[name] = bundle.DecodeText(b.files[name])
}

// sourceName undoes esbuild's spelling of a module's name.
func sourceName(name string) string {
	return strings.TrimSuffix(strings.TrimPrefix(name, sourceSpace+":"), esmSuffix)
}

// quote makes a JavaScript string literal.
func quote(text string) string {
	quoted, _ := plainjson.Marshal(text) // a string always encodes
	return string(quoted)
}
