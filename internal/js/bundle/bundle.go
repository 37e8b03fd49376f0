// Package bundle turns a JavaScript or TypeScript module and all that it
// imports into one ES module with a source map.
//
// Sources are hostile. They are read only beneath one source root, and compiled
// in a helper process that has limits of its own.
package bundle

import (
	"fmt"
	"path/filepath"
)

// Limits on what one program may hold.
const (
	MaxFileBytes  = 32 << 20
	MaxTotalBytes = 128 << 20
	MaxFiles      = 20_000
)

// EntrypointsExport is the only export of a program built with Options.Entrypoints. It maps
// the name of each of them, and Program.Entry, to a function that imports that module.
const EntrypointsExport = "$entrypoints"

// Program is a bundled program. Its names, and the sources of its map, are
// slash-separated and relative to the source root.
type Program struct {
	Entry     string
	Code      []byte            // imports only built-in modules
	SourceMap []byte            // of Code
	Files     map[string][]byte // what /bundle shows, and where CommonJS is run from
}

// Options adjust a build.
type Options struct {
	// SourceRoot is the folder that every file must be beneath. Empty means FindRoot's.
	SourceRoot string
	// Workflow allows "tide" as the only built-in module.
	Workflow bool
	// Entrypoints are more modules to hold, named from the source root. See EntrypointsExport.
	Entrypoints []string
	// Define maps global names, such as process.env.NODE_ENV, to the code that replaces them.
	Define map[string]string
	// Alias maps imports to others. A path among those starts from the source root.
	Alias map[string]string
	// Libexec is the folder of the Helper. Empty means where libexec.Find looks.
	Libexec string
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

// Bundle bundles the module that entry names beneath the root, whose OnInput it uses.
func (r *Root) Bundle(entry string, options Options) (*Program, error) {
	entry, err := r.File(entry)
	if err != nil {
		return nil, err
	}
	r.note(entry)
	options.OnInput = r.OnInput
	return Job{Entry: entry, Root: r.dir}.run(options)
}

// AddFiles adds the files beneath a folder to those that a program shows in /bundle.
func (r *Root) AddFiles(program *Program, dir string) error {
	names, err := r.List(dir)
	size := sizeOf(program.Files)
	for _, name := range names {
		_, held := program.Files[name]
		if err == nil && !held {
			program.Files[name], err = r.Read(name)
			if err == nil {
				size += len(program.Files[name])
				err = CheckTotal(size, len(program.Files))
			}
		}
	}
	return err
}

// CheckSize holds a program's files to MaxTotalBytes and MaxFiles.
func CheckSize(files map[string][]byte) error { return CheckTotal(sizeOf(files), len(files)) }

func sizeOf(files map[string][]byte) (size int) {
	for _, content := range files {
		size += len(content)
	}
	return size
}

// CheckTotal is CheckSize for a running count.
func CheckTotal(size, files int) error {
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
	return Job{Entry: name, Text: text}.run(options)
}

// TooLarge is the error for a file over MaxFileBytes.
func TooLarge(name string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB for one file", name, MaxFileBytes>>20)
}
