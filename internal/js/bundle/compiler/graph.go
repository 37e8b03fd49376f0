package compiler

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

type graphSources struct{ *bundle.Graph }

func (g graphSources) resolve(specifier, importer string, _ bool) (target, error) {
	wanted := specifier
	address, err := url.Parse(specifier)
	if err == nil && (isRelative(specifier) || path.IsAbs(address.Path)) {
		file := address.Path
		if !path.IsAbs(file) {
			file = path.Join(g.Base, path.Dir(importer), file)
		}
		wanted = "file://" + file
		name := g.Name(file)
		if alias, ok := g.Aliases[name]; ok {
			name = alias
		}
		if _, ok := g.Modules[name]; ok {
			return target{name: name}, nil
		}
	}
	return target{}, missingf("module not found in eszip: %s", wanted)
}

func (g graphSources) load(name string) (module, error) {
	found, ok := g.Modules[name]
	if !ok {
		return module{}, fmt.Errorf("module not found in eszip: %s", name)
	}
	syntax := map[bundle.Kind]api.Loader{
		bundle.JavaScript: api.LoaderJS,
		bundle.JSON:       api.LoaderJSON,
		bundle.Wasm:       syntaxWasm,
		bundle.Data:       api.LoaderBinary,
	}[found.Kind]
	return module{found.Source, found.SourceMap, syntax}, nil
}

func (g graphSources) list(dir string) (names []string) {
	for name := range g.Modules {
		if dir == "." || strings.HasPrefix(name, dir+"/") {
			names = append(names, name)
		}
	}
	return names
}
