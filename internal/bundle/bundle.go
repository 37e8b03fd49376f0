// Package bundle turns a JavaScript or TypeScript module and all that it
// imports into one ES module with a source map.
//
// esbuild parses and links. It is given no access to files: its resolver reads
// package.json, tsconfig.json and source maps wherever they lead, and sources
// are hostile, so every name is resolved here, beneath one source root.
package bundle

import (
	"fmt"
	"path"
	"path/filepath"
)

// Limits on what one program may hold.
const (
	MaxFileBytes  = 32 << 20
	MaxTotalBytes = 128 << 20
	MaxFiles      = 20_000
	maxNesting    = 20_000
)

// EntrypointsExport is the only export of a program built with Options.Entrypoints. It maps
// the name of each of them, and Program.Entry, to a function that imports that module.
const EntrypointsExport = "$entrypoints"

// Program is a bundled program. Its names, and the sources of its map, are
// slash-separated and relative to the source root.
type Program struct {
	Entry     string
	Code      []byte            // imports only node:*, thunder:http, thunder:testing and tide
	SourceMap []byte            // of Code
	Files     map[string][]byte // what /bundle shows
}

// Options adjust a build.
type Options struct {
	// SourceRoot is the folder that every file must be beneath. Empty means FindRoot's.
	SourceRoot string
	// Workflow allows "tide" as the only built-in module.
	Workflow bool
	// Entrypoints are more modules to hold, named from the source root. See EntrypointsExport.
	Entrypoints []string
	// OnInput gets, one call at a time, the host path of each file that is read
	// or looked for in vain, in a build that fails too.
	OnInput func(path string)
}

// FromFile bundles the module at file.
func FromFile(file string, options Options) (*Program, error) {
	root, entry, err := OpenRootOf(file, options.SourceRoot, "")
	if err != nil {
		return nil, err
	}
	defer root.Close()
	root.OnInput = options.OnInput
	return root.Bundle(entry, options)
}

// Bundle bundles the module that entry names beneath the root.
func (r *Root) Bundle(entry string, options Options) (*Program, error) {
	entry, err := r.File(entry)
	if err != nil {
		return nil, err
	}
	sources := &folderSources{root: r}
	if err := sources.readTSConfig(path.Dir(entry)); err != nil {
		return nil, err
	}
	return build(sources, entry, sources.tsconfig.forCompiler(), options)
}

// AddFiles adds the files beneath a folder to those that a program shows in /bundle.
func (r *Root) AddFiles(program *Program, dir string) error {
	names, err := r.list(dir)
	size := sizeOf(program.Files)
	for _, name := range names {
		if _, held := program.Files[name]; err == nil && !held {
			if program.Files[name], err = r.Read(name); err == nil {
				size += len(program.Files[name])
				err = checkTotal(size, len(program.Files))
			}
		}
	}
	return err
}

// CheckSize holds a program's files to MaxTotalBytes and MaxFiles.
func CheckSize(files map[string][]byte) error { return checkTotal(sizeOf(files), len(files)) }

func sizeOf(files map[string][]byte) (size int) {
	for _, content := range files {
		size += len(content)
	}
	return size
}

func checkTotal(size, files int) error {
	if size > MaxTotalBytes || files > MaxFiles {
		return fmt.Errorf("the program is larger than the limit of %d MiB in %d files", MaxTotalBytes>>20, MaxFiles)
	}
	return nil
}

// FromText bundles a module that imports no file, and reads none. It is
// TypeScript unless the extension of name says otherwise.
func FromText(name, text string, options Options) (*Program, error) {
	name = filepath.Base(name)
	if name == "." || name == ".." || name == "/" {
		name = "main.ts"
	}
	return build(textSource(text), name, "", options)
}

type textSource string

func (textSource) resolve(specifier, _ string, _ bool) (target, error) {
	return target{}, missingf("cannot import %q: code given as text can import only built-in modules", specifier)
}

func (t textSource) load(name string) (module, error) {
	if len(t) > MaxFileBytes {
		return module{}, tooLarge(name)
	}
	return module{source: []byte(t), syntax: syntaxOf(name)}, nil
}

func (textSource) list(string) []string { return nil }

func tooLarge(name string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB for one file", name, MaxFileBytes>>20)
}
