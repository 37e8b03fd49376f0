package function

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/eszip"
)

// Our bundles hold the linked program as their one JavaScript module, and the rest as opaque data.
const (
	layoutVersion   = 2 // which adds a site's files; a bundle without them is still of version 1
	layoutSpecifier = "nativesandbox:bundle"
	filePrefix      = "nativesandbox:file/"
	assetPrefix     = "nativesandbox:asset/"
)

// Pack returns the function as a bundle. The same sources give the same bytes.
func (f *Function) Pack() ([]byte, error) {
	stored := f.layout
	stored.Version = 1
	if len(f.siteFiles) > 0 {
		stored.Version = layoutVersion
	}
	stored.Name = ""
	if f.Manifest == nil && f.Name != nameOfFile(stored.Entry) {
		stored.Name = f.Name
	}
	encoded, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	archive := &eszip.Archive{}
	entry := url.URL{Scheme: "file", Path: "/" + f.Program.Entry}
	archive.Add(eszip.Entry{Specifier: entry.String(), Source: f.Program.Code, SourceMap: f.Program.SourceMap})
	archive.Add(eszip.Entry{Specifier: layoutSpecifier, Type: eszip.Opaque, Source: encoded})
	if err := addFiles(archive, filePrefix, f.Program.Files); err != nil {
		return nil, err
	}
	if err := addFiles(archive, assetPrefix, f.siteFiles); err != nil {
		return nil, err
	}
	container := eszip.Container{Archive: archive, Manifest: f.ManifestJSON}
	for _, route := range f.routes() {
		container.Routes = append(container.Routes, eszip.Route{
			Asset:      route.Kind == manifest.KindAsset,
			Path:       route.Path,
			Methods:    route.Methods,
			Entrypoint: route.Entrypoint,
			AssetDir:   route.AssetDir,
		})
	}
	data := container.Encode()
	if len(data) > MaxBundleBytes {
		return nil, errTooLarge
	}
	return data, nil
}

func addFiles(archive *eszip.Archive, prefix string, files map[string][]byte) error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !fs.ValidPath(name) {
			return fmt.Errorf("the name of %q is not UTF-8; rename it", name)
		}
		archive.Add(eszip.Entry{Specifier: prefix + name, Type: eszip.Opaque, Source: files[name]})
	}
	return nil
}

// filesIn undoes addFiles.
func filesIn(archive *eszip.Archive, prefix string) map[string][]byte {
	files := map[string][]byte{}
	for _, entry := range archive.Entries {
		if name, ok := strings.CutPrefix(entry.Specifier, prefix); ok {
			files[name] = entry.Source
		}
	}
	return files
}

var errTooLarge = errors.New("the bundle is larger than the limit of 512 MiB")

// Read loads a bundle: Thunder's container or a bare ESZIP. It reads no file.
func Read(data []byte, options Options) (*Function, error) {
	options.ManifestPath = ""
	return read("bundle", data, options)
}

func read(file string, data []byte, options Options) (*Function, error) {
	if len(data) > MaxBundleBytes {
		return nil, fmt.Errorf("%s: %w", file, errTooLarge)
	}
	container, err := eszip.ParseBundle(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	f := &Function{Format: "eszip", V8Version: container.V8Version, ESZIPBytes: container.ESZIPSize}
	if container.Manifest != nil {
		f.OwnManifestJSON = bundle.DecodeText(container.Manifest)
	}
	if container.Snapshot {
		f.Format = "snapshot"
	}
	switch {
	case options.Manifest != nil:
		err = f.setManifest(cmp.Or(options.ManifestPath, "manifest"), options.Manifest, options.Profile)
	case container.Manifest != nil:
		err = f.setManifest(file+"'s manifest", container.Manifest, options.Profile)
	default:
		err = f.setManifest("manifest", options.FallbackManifest, cmp.Or(options.Profile, options.FallbackProfile))
	}
	if err != nil {
		return nil, err
	}
	if stored, ours := container.Archive.Module(layoutSpecifier); ours {
		err = f.unpack(container.Archive, stored.Source)
	} else {
		err = f.link(container.Archive)
	}
	if err == nil {
		err = f.openSite()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return f, nil
}

func (f *Function) unpack(archive *eszip.Archive, stored []byte) error {
	err := json.Unmarshal(stored, &f.layout)
	if f.layout.Version > layoutVersion {
		return fmt.Errorf("it has format %d, and this nativesandbox reads up to %d; "+
			"upgrade it, or bundle the function again", f.layout.Version, layoutVersion)
	}
	code := archive.Entries[0]
	if err != nil || f.layout.Version < 1 || !isFileName(f.layout.Entry) || code.Type != eszip.JavaScript {
		return fmt.Errorf("its %s is damaged; bundle the function again", layoutSpecifier)
	}
	f.Program = &bundle.Program{
		Entry:     f.layout.Entry,
		Code:      code.Source,
		SourceMap: code.SourceMap,
		Files:     filesIn(archive, filePrefix),
	}
	f.siteFiles = filesIn(archive, assetPrefix)
	return cmp.Or(checkFiles(f.Program.Files), checkFiles(f.siteFiles))
}

func isFileName(name string) bool {
	const maxLength = 4096
	return name != "." && len(name) <= maxLength && fs.ValidPath(name) && !strings.Contains(name, "\x00")
}

// checkFiles holds a bundle's files to what a folder could have given.
func checkFiles(files map[string][]byte) error {
	for name := range files {
		if !isFileName(name) {
			return fmt.Errorf("%.200q is not a file's name", name)
		}
		for i := range len(name) {
			if name[i] != '/' {
				continue
			}
			if _, taken := files[name[:i]]; taken {
				return fmt.Errorf("%q is both a file and a folder", name[:i])
			}
		}
	}
	return bundle.CheckSize(files)
}
