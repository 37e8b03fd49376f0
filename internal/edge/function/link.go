package function

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/eszip"
	"github.com/tidwall/jsonc"
)

// link bundles the modules of an archive that Deno or Thunder made.
func (f *Function) link(archive *eszip.Archive) error {
	entry, err := entryOf(archive)
	if err != nil {
		return err
	}
	manifestDir := path.Dir(entry)
	if f.Manifest != nil {
		if dir, found := strings.CutSuffix(entry, path.Join("/", f.Manifest.Entrypoint)); found {
			manifestDir = path.Join("/", dir)
		}
	}
	graph := graphOf(archive, manifestDir)
	graph.Entry = graph.Name(entry)
	f.layout = layout{Entry: graph.Entry, ManifestDir: graph.Name(manifestDir)}
	for _, route := range f.routes() {
		name := f.layout.name(route.Entrypoint)
		_, held := graph.Modules[name]
		if held && route.Kind == manifest.KindFunction {
			f.layout.addEntrypoint(name)
		}
	}
	f.Program, err = bundle.FromGraph(graph, bundle.Options{Entrypoints: f.layout.Entrypoints})
	if err != nil {
		return err
	}
	for name, module := range graph.Modules {
		if module.Kind == bundle.Data {
			f.Program.Files[name] = module.Source
		}
	}
	return checkFiles(f.Program.Files)
}

// entryOf returns the path of the first module, passing over an import map.
func entryOf(archive *eszip.Archive) (string, error) {
	for _, entry := range archive.Entries {
		module, found := archive.Module(entry.Specifier)
		if !found {
			return "", fmt.Errorf("module not found in eszip: %s", entry.Specifier)
		}
		if module.Type == eszip.JSON || module.Type == eszip.JSONC {
			continue
		}
		if file, ok := filePath(module.Specifier); ok {
			return file, nil
		}
		return "", fmt.Errorf("its entry module, %s, is not a file:/// URL; bundle it from local files",
			module.Specifier)
	}
	return "", errors.New("empty eszip bundle")
}

func filePath(specifier string) (string, bool) {
	address, err := url.Parse(specifier)
	if err != nil || address.Scheme != "file" || !path.IsAbs(address.Path) {
		return "", false
	}
	file := path.Clean(address.Path)
	return file, isFileName(file[1:])
}

// graphOf names modules from the deepest folder that holds them all and dir, not as the builder's machine did.
func graphOf(archive *eszip.Archive, dir string) bundle.Graph {
	graph := bundle.Graph{Base: dir, Modules: map[string]bundle.Module{}, Aliases: map[string]string{}}
	for _, entry := range archive.Entries {
		file, isLocal := filePath(entry.Specifier)
		for isLocal && graph.Base != "/" && !strings.HasPrefix(file, graph.Base+"/") {
			graph.Base = path.Dir(graph.Base)
		}
	}
	kinds := map[eszip.Type]bundle.Kind{
		eszip.JavaScript: bundle.JavaScript,
		eszip.JSON:       bundle.JSON,
		eszip.JSONC:      bundle.JSON,
		eszip.Opaque:     bundle.Data,
		eszip.Wasm:       bundle.Wasm,
	}
	for _, entry := range archive.Entries {
		file, isLocal := filePath(entry.Specifier)
		if !isLocal {
			continue
		}
		if entry.Type == eszip.JSONC {
			entry.Source = jsonc.ToJSON(entry.Source)
		}
		if entry.Redirect == "" {
			module := bundle.Module{Kind: kinds[entry.Type], Source: entry.Source, SourceMap: entry.SourceMap}
			graph.Modules[graph.Name(file)] = module
		} else if module, found := archive.Module(entry.Specifier); found {
			if to, ok := filePath(module.Specifier); ok {
				graph.Aliases[graph.Name(file)] = graph.Name(to)
			}
		}
	}
	return graph
}
