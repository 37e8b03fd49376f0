package compiler

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

const maxTSConfigs = 32

// tsconfig is a tsconfig.json with all that it extends.
type tsconfig struct {
	compiler map[string]any
	baseURL  string
	paths    map[string][]string
	pathsDir string
	files    int
}

// readTSConfig reads the nearest tsconfig.json or deno.json, which then holds for the whole program.
func (s *folderSources) readTSConfig(dir string) error {
	if name := s.nearest(dir, "tsconfig.json", "jsconfig.json", "deno.json", "deno.jsonc"); name != "" {
		return s.mergeTSConfig(name)
	}
	return nil
}

// nearest finds the first of some files in dir or the closest folder above it, or returns "".
func (s *folderSources) nearest(dir string, files ...string) string {
	for ; ; dir = path.Dir(dir) {
		for _, file := range files {
			if name := path.Join(dir, file); !isMissing(s.root.Find(name).Err) {
				return name
			}
		}
		if dir == "." {
			return ""
		}
	}
}

func (s *folderSources) mergeTSConfig(name string) error {
	config := &s.tsconfig
	config.files++
	if config.files > maxTSConfigs {
		return fmt.Errorf("%s extends itself, or more than %d files", name, maxTSConfigs)
	}
	var file struct {
		Extends         any
		CompilerOptions json.RawMessage
	}
	if err := s.readJSON(name, &file); err != nil {
		return err
	}
	bases, ok := file.Extends.([]any)
	if !ok {
		bases = []any{file.Extends}
	}
	for _, base := range bases {
		if base, ok := base.(string); ok {
			if err := s.extendTSConfig(name, base); err != nil {
				return err
			}
		}
	}
	var own struct {
		BaseURL string
		Paths   map[string][]string
	}
	// An option of the wrong type is left unset.
	_ = json.Unmarshal(file.CompilerOptions, &own)
	_ = json.Unmarshal(file.CompilerOptions, &config.compiler)
	if own.BaseURL != "" {
		config.baseURL = path.Join(path.Dir(name), own.BaseURL)
	}
	if own.Paths != nil {
		config.paths = own.Paths
		config.pathsDir = path.Dir(name)
	}
	return nil
}

func (s *folderSources) extendTSConfig(name, base string) error {
	for _, specifier := range []string{base, base + "/tsconfig.json"} {
		to, err := s.search(specifier, name, true)
		if errors.Is(err, bundle.ErrOutsideRoot) {
			return fmt.Errorf("%s: extends: %w", name, err)
		}
		if path.Ext(to.name) == ".json" {
			return s.mergeTSConfig(to.name)
		}
	}
	return nil // it is usually a development dependency, which a deployed folder lacks
}

// candidates are the files that "paths" and "baseUrl" offer for a specifier.
func (c *tsconfig) candidates(specifier string) (names []string) {
	files, star, _ := matchPattern(c.paths, specifier)
	for _, file := range files {
		if !strings.HasSuffix(file, ".d.ts") {
			names = append(names, path.Join(cmp.Or(c.baseURL, c.pathsDir), strings.Replace(file, "*", star, 1)))
		}
	}
	if c.baseURL != "" {
		names = append(names, path.Join(c.baseURL, specifier))
	}
	return names
}

// forCompiler returns the options that change what code means, and none that names a file.
func (c *tsconfig) forCompiler() string {
	options := map[string]any{}
	for _, name := range strings.Fields(`experimentalDecorators importsNotUsedAsValues jsx jsxFactory jsxFragmentFactory
		jsxImportSource preserveValueImports target useDefineForClassFields verbatimModuleSyntax`) {
		if value, ok := c.compiler[name]; ok {
			options[name] = value
		}
	}
	switch options["jsx"] {
	case "preserve", "react-native", "precompile": // nothing after us would compile it
		options["jsx"] = "react-jsx"
	}
	encoded, _ := json.Marshal(map[string]any{"compilerOptions": options}) // they were decoded from JSON
	return string(encoded)
}
