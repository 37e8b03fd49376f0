package bundle

import "path/filepath"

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
	return Job{Entry: graph.Entry, Graph: &graph}.run(options)
}
