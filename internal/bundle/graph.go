package bundle

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

// Kind says what a Module holds.
type Kind int

// The kinds of module.
const (
	JavaScript Kind = iota
	JSON
	Wasm
	Data
)

// Module is a compiled module of a Graph.
type Module struct {
	Kind              Kind
	Source, SourceMap []byte
}

// Graph is a program whose modules are in memory, by name.
type Graph struct {
	Entry   string
	Modules map[string]Module
	// Aliases are other names for modules.
	Aliases map[string]string
	// Base is the absolute path that the names are relative to.
	Base string
}

// Name returns the name of an absolute path beneath Base.
func (g Graph) Name(file string) string {
	name, _ := filepath.Rel(g.Base, file) // both are absolute
	return name
}

// FromGraph bundles modules that are in memory. It reads no file.
func FromGraph(graph Graph, options Options) (*Program, error) {
	return build(graph, graph.Entry, "", options)
}

func (g Graph) resolve(specifier, importer string, _ bool) (target, error) {
	wanted := specifier
	if address, err := url.Parse(specifier); err == nil && (isRelative(specifier) || path.IsAbs(address.Path)) {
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

func (g Graph) load(name string) (module, error) {
	found, ok := g.Modules[name]
	if !ok {
		return module{}, fmt.Errorf("module not found in eszip: %s", name)
	}
	if len(found.Source) > MaxFileBytes {
		return module{}, tooLarge(name)
	}
	syntax := map[Kind]api.Loader{JavaScript: api.LoaderJS, JSON: api.LoaderJSON, Wasm: syntaxWasm, Data: api.LoaderBinary}[found.Kind]
	return module{found.Source, found.SourceMap, syntax}, nil
}

func (g Graph) list(dir string) (names []string) {
	for name := range g.Modules {
		if dir == "." || strings.HasPrefix(name, dir+"/") {
			names = append(names, name)
		}
	}
	return names
}
