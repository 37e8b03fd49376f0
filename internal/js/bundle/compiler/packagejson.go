package compiler

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/tidwall/jsonc"
)

// packageJSON is the part of a package.json that decides what an import means.
// Its methods take nil for a folder that has none.
type packageJSON struct {
	Name, Type, Main, Module      string
	Exports, Imports, SideEffects json.RawMessage
	Browser                       any

	dir string
}

// readJSON reads a configuration file, which may have comments. A field of the wrong type is left unset.
func (s *folderSources) readJSON(name string, into any) error {
	data, err := s.root.Read(name)
	if err != nil {
		return err
	}
	data = jsonc.ToJSON(bundle.DecodeText(data))
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, into)); ok {
		return fmt.Errorf("%s:%s: %w", name, bundle.Place(data, int(syntax.Offset)-1), syntax)
	}
	return nil
}

func (s *folderSources) packageAt(dir string) (*packageJSON, error) {
	read, _ := s.packages.LoadOrStore(dir, sync.OnceValues(func() (*packageJSON, error) {
		found := &packageJSON{dir: dir}
		if err := s.readJSON(path.Join(dir, "package.json"), found); isMissing(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return found, nil
	}))
	return read.(func() (*packageJSON, error))()
}

// scopeOf returns the nearest package.json above a file.
func (s *folderSources) scopeOf(name string) (*packageJSON, error) {
	for dir := path.Dir(name); path.Base(dir) != "node_modules"; dir = path.Dir(dir) {
		found, err := s.packageAt(dir)
		if found != nil || err != nil || dir == "." {
			return found, err
		}
	}
	return nil, nil
}

func (p *packageJSON) hasExports() bool {
	return p != nil && p.Exports != nil && string(p.Exports) != "null"
}

func (p *packageJSON) mains(when conditions) (mains []string) {
	if p == nil {
		return nil
	}
	var browser string
	if when.browser {
		browser, _ = p.Browser.(string)
	}
	order := []string{browser, p.Module, p.Main}
	if when.required {
		order = []string{browser, p.Main, p.Module}
	}
	for _, main := range order {
		if main != "" {
			mains = append(mains, main)
		}
	}
	return mains
}

// browserModule returns what the "browser" field puts in place of a specifier: "" for nothing at all.
func (p *packageJSON) browserModule(specifier string) (string, bool) {
	if p == nil {
		return "", false
	}
	table, _ := p.Browser.(map[string]any)
	standIn, ok := table[specifier].(string)
	return standIn, ok || table[specifier] == false
}

func (p *packageJSON) browserFile(name string) (string, bool) {
	inside, _ := filepath.Rel(p.dir, name)
	for _, key := range []string{"./" + inside, inside, "./" + strings.TrimSuffix(inside, ".js")} {
		if standIn, ok := p.browserModule(key); ok {
			return standIn, true
		}
	}
	return "", false
}

// lookUp finds a key in the "exports" or "imports" field.
func (p *packageJSON) lookUp(field string, table json.RawMessage, key string, when conditions) (string, error) {
	var entries map[string]json.RawMessage
	_ = json.Unmarshal(table, &entries) // a string or a list stands for the entry "."
	bySubpath := false
	for name := range entries {
		bySubpath = bySubpath || strings.HasPrefix(name, key[:1])
	}
	if !bySubpath {
		entries = map[string]json.RawMessage{".": table}
	}
	if value, star, ok := matchPattern(entries, key); ok {
		if file, _ := chooseCondition(value, when, 0); file != "" {
			return strings.ReplaceAll(file, "*", star), nil
		}
	}
	return "", missingf(
		"%s has no %q in its %q for the conditions worker, browser and default",
		path.Join(p.dir, "package.json"),
		key,
		field,
	)
}

// matchPattern finds key itself, or else the most exact pattern with a "*", and what that stands for.
func matchPattern[T any](entries map[string]T, key string) (value T, star string, ok bool) {
	if value, ok := entries[key]; ok {
		return value, "", true
	}
	best := ""
	bestPrefix := -1
	for pattern, candidate := range entries {
		prefix, suffix, isPattern := strings.Cut(pattern, "*")
		if !isPattern || len(key) < len(prefix)+len(suffix) || !strings.HasPrefix(key, prefix) ||
			!strings.HasSuffix(key, suffix) {
			continue
		}
		if len(prefix) > bestPrefix || len(prefix) == bestPrefix && len(pattern) > len(best) {
			best = pattern
			bestPrefix = len(prefix)
			value = candidate
			star = key[len(prefix) : len(key)-len(suffix)]
			ok = true
		}
	}
	return value, star, ok
}

// chooseCondition takes the first branch that applies, in the file's order. A null is decided, and empty.
func chooseCondition(value json.RawMessage, when conditions, depth int) (file string, decided bool) {
	const maxDepth = 16
	decoder := json.NewDecoder(bytes.NewReader(value))
	first, err := decoder.Token()
	if err != nil || depth > maxDepth {
		return "", false
	}
	if _, nested := first.(json.Delim); !nested {
		file, _ = first.(string)
		return file, true
	}
	for decoder.More() {
		var condition json.Token = "default"
		if first == json.Delim('{') {
			condition, _ = decoder.Token() // Decode reports the error
		}
		var branch json.RawMessage
		if decoder.Decode(&branch) != nil {
			break
		}
		if when.hold(condition) {
			file, decided = chooseCondition(branch, when, depth+1)
			if decided {
				return file, true
			}
		}
	}
	return "", false
}

// conditions say which of a package's builds is wanted.
type conditions struct {
	required bool // by require, not by import
	browser  bool
}

func (c conditions) hold(condition json.Token) bool {
	switch condition {
	case "worker", "default": // not "workerd", whose builds import Cloudflare's own modules
		return true
	case "browser":
		return c.browser
	case "import":
		return !c.required
	}
	return condition == "require" && c.required
}
