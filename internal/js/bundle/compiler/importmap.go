package compiler

import (
	"path"
	"strings"
)

// importMap is the "imports" of a deno.json, as patterns for matchPattern.
type importMap struct {
	dir     string
	targets map[string]string
}

// readImportMap reads the nearest deno.json, which then holds for all modules outside packages.
func (s *folderSources) readImportMap(dir string) error {
	name := s.nearest(dir, "deno.json", "deno.jsonc")
	if name == "" {
		return nil
	}
	var file struct{ Imports map[string]string }
	if err := s.readJSON(name, &file); err != nil {
		return err
	}
	s.imports = importMap{path.Dir(name), map[string]string{}}
	for key, to := range file.Imports {
		to = strings.Replace(to, "npm:/", "npm:", 1)
		switch scheme := schemeOf(to); {
		case scheme != "npm" && scheme != "node" && !isRelative(to):
			// Nothing is downloaded, but node_modules may have a package of the key's name.
		case strings.HasSuffix(key, "/"):
			s.imports.targets[key+"*"] = to + "*"
		case scheme == "npm" && file.Imports[key+"/"] == "":
			s.imports.targets[key] = to
			s.imports.targets[key+"/*"] = to + "/*"
		default:
			s.imports.targets[key] = to
		}
	}
	return nil
}

// apply returns what a specifier stands for. A relative result starts at m.dir.
func (m importMap) apply(specifier string) string {
	if to, rest, ok := matchPattern(m.targets, specifier); ok {
		return strings.Replace(to, "*", rest, 1)
	}
	return specifier
}
