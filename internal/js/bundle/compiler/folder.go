package compiler

import (
	"errors"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

// folderSources finds modules beneath a root, by the rules of Node and TypeScript.
type folderSources struct {
	root     *bundle.Root
	tsconfig tsconfig
	imports  importMap
	// noNode says that the program has neither process nor Node's modules, as in a browser.
	noNode   bool
	packages sync.Map // folder → func() (*packageJSON, error)
}

// extensions are tried in this order for a name that has none.
func extensions() []string {
	return []string{".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".json"}
}

func isModuleExtension(extension string) bool { return slices.Contains(extensions(), extension) }

func inPackage(name string) bool { return strings.Contains("/"+name, "/node_modules/") }

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

func (s *folderSources) load(name string) (module, error) {
	source, err := s.root.Read(name)
	loaded := module{source: source, syntax: syntaxOf(name)}
	if err != nil || inPackage(name) {
		return loaded, err
	}
	reference := sourceMapReference(string(source))
	if reference != "" && schemeOf(reference) == "" {
		file := path.Join(path.Dir(name), reference)
		if sourceMap, err := s.root.Read(file); err == nil { // a map that is out of reach is as good as none
			toMap, _ := filepath.Rel(path.Dir(name), path.Dir(file))
			loaded.sourceMap, _ = renameSources(
				sourceMap,
				func(source string) string { return path.Join(toMap, source) },
			)
		}
	}
	return loaded, nil
}

func (s *folderSources) list(dir string) []string {
	names, _ := s.root.List(dir) // what is left out fails when the program asks for it
	return names
}

func (s *folderSources) resolve(specifier, importer string, required bool) (target, error) {
	to, err := s.search(specifier, importer, required)
	if isMissing(err) && (isRelative(specifier) || path.IsAbs(specifier) || schemeOf(specifier) == "file") {
		return to, missingf("cannot find the module %q", specifier)
	} else if isMissing(err) {
		return to, missingf(
			"cannot find the package %q in a node_modules beneath the source root; "+
				"install it with npm, or name a wider folder with --source-root",
			specifier,
		)
	}
	if err != nil || to.name == "" {
		return to, err
	}
	if scope, _ := s.scopeOf(to.name); scope != nil {
		standIn, ok := scope.browserFile(to.name)
		if ok && standIn == "" && s.noNode {
			return target{}, nil
		} else if ok && standIn != "" {
			replaced, err := s.fileOrFolder(path.Join(scope.dir, standIn), required)
			if err == nil && replaced.name != importer {
				to = replaced
			}
		}
	}
	return s.describe(to.name), nil
}

func (s *folderSources) describe(name string) target {
	to := target{name: name}
	scope, _ := s.scopeOf(name)
	if scope != nil {
		to.pure = string(scope.SideEffects) == "false" && inPackage(name)
		to.esm = scope.Type == "module" && path.Ext(name) == ".js"
	}
	return to
}

func (s *folderSources) search(specifier, importer string, required bool) (target, error) {
	if schemeOf(specifier) == "file" {
		address, err := url.Parse(specifier)
		if err != nil {
			return target{}, err
		}
		specifier = address.Path
	}
	if path.IsAbs(specifier) {
		name, err := s.root.Name(specifier)
		if err != nil {
			return target{}, err
		}
		return s.fileOrFolder(name, required)
	}
	if isRelative(specifier) {
		return s.relative(specifier, path.Dir(importer), required)
	}
	if !inPackage(importer) {
		specifier = s.imports.apply(specifier)
		if isRelative(specifier) {
			return s.relative(specifier, s.imports.dir, required)
		}
	}
	scope, err := s.scopeOf(importer)
	if err != nil {
		return target{}, err
	}
	standIn, ok := scope.browserModule(specifier)
	switch {
	// A package that sees process takes it that Node's modules are real, so it gets no stub for one.
	case !ok, !s.noNode && builtInNamed(specifier) != "":
	case standIn == "":
		return s.unlessMissing(specifier, importer, scope, required)
	case isRelative(standIn):
		return s.relative(standIn, scope.dir, required)
	default:
		specifier = standIn
	}
	return s.bare(specifier, importer, scope, required)
}

// unlessMissing finds a package that a browser would do without. If it is not installed, it is an empty module.
func (s *folderSources) unlessMissing(specifier, importer string, scope *packageJSON, required bool) (target, error) {
	to, err := s.bare(specifier, importer, scope, required)
	if s.noNode || err != nil {
		return target{}, nil
	}
	return to, nil
}

// bare finds what is not a path: an alias, a built-in module or a package.
func (s *folderSources) bare(specifier, importer string, scope *packageJSON, required bool) (_ target, err error) {
	if !inPackage(importer) && builtInNamed(specifier) == "" {
		for _, name := range s.tsconfig.candidates(specifier) {
			if to, err := s.fileOrFolder(name, required); !isMissing(err) {
				return to, err
			}
		}
	}
	if strings.HasPrefix(specifier, "#") && scope != nil {
		specifier, err = scope.lookUp("imports", scope.Imports, specifier, s.conditionsFor(scope, required))
		if err != nil {
			return target{}, err
		} else if isRelative(specifier) {
			return s.relative(specifier, scope.dir, required)
		}
	}
	if builtIn := builtInNamed(specifier); builtIn != "" {
		return target{builtIn: builtIn}, nil
	}
	return s.inNodeModules(specifier, importer, scope, required)
}

func (s *folderSources) relative(specifier, dir string, required bool) (target, error) {
	name := path.Join(dir, specifier)
	last := path.Base(specifier)
	if strings.HasSuffix(specifier, "/") || last == "." || last == ".." {
		return s.folder(name, required)
	}
	to, err := s.fileOrFolder(name, required)
	address, parseErr := url.Parse(specifier)
	if isMissing(err) && parseErr == nil && address.Path != specifier {
		return s.fileOrFolder(path.Join(dir, address.Path), required) // "./my%20file.ts", "./add.wasm?module"
	}
	return to, err
}

func (s *folderSources) inNodeModules(specifier, importer string, scope *packageJSON, required bool) (target, error) {
	name, subpath := splitPackage(specifier)
	if scope != nil && scope.Name == name && scope.hasExports() {
		return s.exported(scope, subpath, required)
	}
	for dir := path.Dir(importer); ; dir = path.Dir(dir) {
		folder := s.root.Find(path.Join(dir, "node_modules", name))
		if folder.Err != nil && !isMissing(folder.Err) {
			return target{}, folder.Err
		}
		if folder.IsDir {
			if found, err := s.packageAt(folder.Name); err != nil {
				return target{}, err
			} else if found.hasExports() {
				return s.exported(found, subpath, required)
			}
		}
		to, err := s.relative("./"+name+subpath[1:], path.Join(dir, "node_modules"), required)
		if !isMissing(err) || dir == "." {
			return to, err
		}
	}
}

// splitPackage turns "@a/b/c", or Deno's "npm:@a/b@1/c", into "@a/b" and "./c".
func splitPackage(specifier string) (name, subpath string) {
	specifier, versioned := strings.CutPrefix(specifier, "npm:")
	owner := ""
	first, rest, found := strings.Cut(specifier, "/")
	if found && strings.HasPrefix(first, "@") {
		owner = first + "/"
		specifier = rest
	}
	name, rest, found = strings.Cut(specifier, "/")
	if versioned {
		name, _, _ = strings.Cut(name, "@")
	}
	if !found {
		return owner + name, "."
	}
	return owner + name, "./" + rest
}

// conditionsFor passes over the browser's build of ws, which only throws, where Node's can run.
func (s *folderSources) conditionsFor(from *packageJSON, required bool) conditions {
	return conditions{required: required, browser: s.noNode || from == nil || from.Name != "ws"}
}

func (s *folderSources) exported(from *packageJSON, subpath string, required bool) (target, error) {
	file, err := from.lookUp("exports", from.Exports, subpath, s.conditionsFor(from, required))
	if err != nil {
		return target{}, err
	}
	return s.file(path.Join(from.dir, file))
}

func (s *folderSources) fileOrFolder(name string, required bool) (target, error) {
	if to, err := s.file(name); !isMissing(err) {
		return to, err
	}
	return s.folder(name, required)
}

func (s *folderSources) file(name string) (target, error) {
	candidates := []string{name}
	if inPackage(name) { // some ship their TypeScript beside what it compiles to
		candidates = append(candidates, name+".js")
	}
	for _, extension := range extensions() {
		candidates = append(candidates, name+extension)
	}
	// TypeScript has "./a.js" stand for a.ts.
	if stem, found := strings.CutSuffix(name, "js"); found {
		candidates = append(candidates, stem+"ts", stem+"tsx")
	} else if stem, found := strings.CutSuffix(name, ".jsx"); found {
		candidates = append(candidates, stem+".tsx")
	}
	for _, candidate := range candidates {
		found := s.root.Find(candidate)
		if !found.IsDir && !isMissing(found.Err) {
			return target{name: found.Name}, found.Err
		}
	}
	return target{}, fs.ErrNotExist
}

func (s *folderSources) folder(name string, required bool) (target, error) {
	folder := s.root.Find(name)
	if folder.Err != nil {
		return target{}, folder.Err
	}
	found, err := s.packageAt(folder.Name)
	if err != nil {
		return target{}, err
	}
	for _, main := range found.mains(s.conditionsFor(found, required)) {
		for _, candidate := range []string{main, main + "/index"} {
			if to, err := s.file(path.Join(folder.Name, candidate)); !isMissing(err) {
				return to, err
			}
		}
	}
	return s.file(path.Join(folder.Name, "index"))
}
