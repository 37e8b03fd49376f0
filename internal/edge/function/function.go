// Package function loads an edge function from a module, a folder with a
// manifest or a bundle, routes requests within it, and packs it as a bundle.
package function

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/edge/assets"
	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

// MaxBundleBytes bounds a bundle's file.
const MaxBundleBytes = 512 << 20

// Options adjust how a function is loaded.
type Options struct {
	// SourceRoot is as in bundle.Options.
	SourceRoot string
	// ManifestPath names a manifest to use in place of a folder's or a bundle's own. Read ignores it.
	ManifestPath string
	// Manifest does the same with the manifest's text.
	Manifest []byte
	// Name is for a function with no manifest, in place of its file's. Read ignores it.
	Name string
	// Profile names one of the manifest's profiles.
	Profile string
	// FallbackManifest is for a bundle that has no manifest and is given none.
	// FallbackProfile goes with it, unless Profile is set.
	FallbackManifest []byte
	FallbackProfile  string
	// OnInput is as in bundle.Options. It also gets manifests, bundles, assets and their folders.
	OnInput func(path string)
}

// Function is a loaded function.
type Function struct {
	Name         string             // from Read, it is empty without a manifest
	Manifest     *manifest.Manifest // nil if there is none
	ManifestJSON []byte             // with all its profiles
	Program      *bundle.Program
	Site         *assets.Site // nil unless the manifest has "assets"

	// These describe the bundle that it came from. From sources, Format is "eszip" and the rest are zero.
	Format     string // "eszip" or "snapshot"
	V8Version  string
	ESZIPBytes int

	// OwnManifestJSON is the manifest inside the bundle that it came from, if any, whether or not that is in force.
	OwnManifestJSON []byte

	layout      layout
	siteFiles   map[string][]byte // by their names in the site's folder
	routedFiles sync.Map          // name → *assets.File
}

// layout ties a manifest's paths to a program's names. It is stored in a bundle.
type layout struct {
	Version int    `json:"version"`
	Entry   string `json:"entry"`
	// ManifestDir is the folder that the manifest's paths start from.
	ManifestDir string `json:"manifestDir"`
	// Entrypoints are as in bundle.Options.
	Entrypoints []string `json:"entrypoints,omitempty"`
	// Name is that of a function with no manifest, unless it is named after Entry.
	Name string `json:"name,omitempty"`
}

// nameOfFile names a function after a file. The result may not be a valid name.
func nameOfFile(file string) string {
	return manifest.Slug(strings.TrimSuffix(path.Base(file), path.Ext(file)))
}

// PackedName is the name that a bundle with no manifest was made for. It follows from the bundle's bytes alone.
func (f *Function) PackedName() string { return cmp.Or(f.layout.Name, nameOfFile(f.layout.Entry)) }

func (l *layout) name(manifestPath string) string { return path.Join(l.ManifestDir, manifestPath) }

func (l *layout) addEntrypoint(name string) {
	if name != l.Entry && !slices.Contains(l.Entrypoints, name) {
		l.Entrypoints = append(l.Entrypoints, name)
	}
}

func (f *Function) setManifest(file string, text []byte, profile string) error {
	if text == nil {
		return nil
	}
	parsed, err := manifest.Parse(file, text, profile)
	if err != nil {
		return err
	}
	f.Manifest = parsed
	f.Name = parsed.Name
	f.ManifestJSON = bundle.DecodeText(text)
	return nil
}

func (f *Function) routes() []manifest.Route {
	if f.Manifest == nil {
		return nil
	}
	return f.Manifest.Routes
}

// Destination is where a request goes: to an asset, to a refusal, or else to the program.
type Destination struct {
	// Module is a key of the program's bundle.EntrypointsExport, or empty if it has no such export.
	Module string
	// Asset is a key of Program.Files.
	Asset string

	Status  int // of a refusal
	Message string
	Allow   []string // with status 405
}

// Route applies the manifest's routes to a request, whose path is that within the function.
func (f *Function) Route(method, escapedPath string) Destination {
	if f.routes() == nil {
		return f.toModule(f.layout.Entry)
	}
	route, allow := f.Manifest.Match(method, escapedPath)
	switch {
	case route == nil && allow != nil:
		return Destination{Status: http.StatusMethodNotAllowed, Message: "method not allowed", Allow: allow}
	case route == nil:
		return Destination{Status: http.StatusNotFound, Message: "route not found"}
	case route.Kind == manifest.KindFunction:
		return f.toModule(f.layout.name(route.Entrypoint))
	}
	for _, name := range route.AssetNames(escapedPath) {
		name = path.Join(f.layout.name(route.AssetDir), name)
		if _, ok := f.Program.Files[name]; ok {
			return Destination{Asset: name}
		}
	}
	return Destination{Status: http.StatusNotFound, Message: "asset route not found"}
}

// EntryIsUnrouted says whether the function has routes, of which none leads to its main module.
func (f *Function) EntryIsUnrouted() bool {
	leadsToEntry := func(route manifest.Route) bool {
		module := f.layout.name(route.Entrypoint)
		return route.Kind == manifest.KindFunction && !slices.Contains(f.layout.Entrypoints, module)
	}
	return f.routes() != nil && !slices.ContainsFunc(f.routes(), leadsToEntry)
}

// toModule leaves a module that the bundle lacks to the root module, as Thunder's bundles expect.
func (f *Function) toModule(name string) Destination {
	switch {
	case len(f.layout.Entrypoints) == 0:
		return Destination{}
	case slices.Contains(f.layout.Entrypoints, name):
		return Destination{Module: name}
	}
	return Destination{Module: f.layout.Entry}
}
