package function

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/eszip"
)

// Load loads a module, a folder with a manifest or with Wrangler's configuration, either file itself, or a bundle.
func Load(file string, options Options) (*Function, error) {
	if filepath.Base(file) == bundle.ManifestFile && options.ManifestPath == "" {
		file = filepath.Dir(file)
	}
	options.reportInput(file)
	info, err := os.Stat(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", file, errors.Unwrap(err))
	}
	if info.IsDir() {
		return loadFolder(file, options)
	}
	if isWranglerFile(file) && options.ManifestPath == "" {
		return loadWrangler(filepath.Dir(file), filepath.Base(file), options)
	}
	if err := options.readManifest(); err != nil {
		return nil, err
	}
	start, err := readStart(file, 8)
	if err != nil {
		return nil, err
	}
	load := loadModule
	if eszip.IsBundle(start) || strings.HasPrefix(strings.ToLower(filepath.Ext(file)), ".eszip") {
		load = loadBundle
	}
	f, err := load(file, options)
	if err != nil {
		return nil, err
	}
	f.Name = cmp.Or(f.Name, options.Name, nameOfFile(file))
	if !manifest.ValidName(f.Name) {
		return nil, fmt.Errorf("the name of %s makes no function name, which is up to 63 of a-z, 0-9 and -; "+
			"rename it, or give it a manifest", file)
	}
	return f, nil
}

func (o *Options) reportInput(file string) {
	absolute, err := filepath.Abs(file)
	if err == nil && o.OnInput != nil {
		o.OnInput(absolute)
	}
}

// readManifest reads the manifest that the operator named, which may be anywhere.
func (o *Options) readManifest() (err error) {
	if o.ManifestPath != "" && o.Manifest == nil {
		o.reportInput(o.ManifestPath)
		o.Manifest, err = readStart(o.ManifestPath, manifest.MaxBytes+1)
	}
	return err
}

func readStart(name string, size int64) ([]byte, error) {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return io.ReadAll(io.LimitReader(file, size))
}

func loadBundle(file string, options Options) (*Function, error) {
	data, err := readStart(file, MaxBundleBytes+1)
	if err != nil {
		return nil, err
	}
	return read(file, data, options)
}

func loadModule(file string, options Options) (*Function, error) {
	f := &Function{}
	if err := f.setManifest(cmp.Or(options.ManifestPath, "manifest"), options.Manifest, options.Profile); err != nil {
		return nil, err
	}
	root, entry, err := bundle.OpenRootOf(file, options.SourceRoot, options.ManifestPath)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	root.OnInput = options.OnInput
	f.layout.ManifestDir = path.Dir(entry)
	if options.ManifestPath != "" {
		if name, err := root.Name(options.ManifestPath); err == nil {
			f.layout.ManifestDir = path.Dir(name)
		}
	}
	f.layout.Entry, err = root.File(entry)
	if err != nil {
		return nil, err
	}
	return f.build(root)
}

func loadFolder(dir string, options Options) (*Function, error) {
	own := filepath.Join(dir, bundle.ManifestFile)
	namesManifest := options.ManifestPath != ""
	// A manifest that is not in the working folder may be in the function's.
	_, err := os.Stat(options.ManifestPath)
	if err != nil && filepath.IsLocal(options.ManifestPath) {
		own = filepath.Join(dir, options.ManifestPath)
		options.ManifestPath = ""
	}
	root, name, err := bundle.OpenRootOf(own, options.SourceRoot, cmp.Or(options.ManifestPath, own))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	root.OnInput = options.OnInput
	if err := options.readManifest(); err != nil {
		return nil, err
	}
	if options.Manifest == nil {
		options.Manifest, err = root.Read(name)
		if wrangler := findWrangler(dir); errors.Is(err, fs.ErrNotExist) && wrangler != "" && !namesManifest {
			return loadWrangler(dir, wrangler, options)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("there is no %s; write one or a wrangler.json, name another with --manifest, "+
				"or name a module rather than its folder", own)
		}
		if err != nil {
			return nil, err
		}
	}
	f := &Function{layout: layout{ManifestDir: path.Dir(name)}}
	if err := f.setManifest(cmp.Or(options.ManifestPath, own), options.Manifest, options.Profile); err != nil {
		return nil, err
	}
	f.layout.Entry, err = f.findModule(root, f.Manifest.Entrypoint)
	if err != nil {
		return nil, f.Manifest.EntrypointError(err)
	}
	return f.build(root)
}

var errAbsolute = errors.New("it must be relative to the manifest's folder")

func (f *Function) findModule(root *bundle.Root, manifestPath string) (string, error) {
	if path.IsAbs(manifestPath) {
		return "", errAbsolute
	}
	return root.File(f.layout.name(manifestPath))
}

func (f *Function) build(root *bundle.Root) (*Function, error) {
	routes := f.routes()
	for _, route := range routes {
		if route.Kind != manifest.KindFunction {
			continue
		}
		found, err := f.findModule(root, route.Entrypoint)
		if err != nil {
			return nil, route.TargetError(err)
		}
		if found != f.layout.Entry {
			f.layout.addEntrypoint(f.layout.name(route.Entrypoint))
		}
	}
	var err error
	f.Program, err = root.Bundle(f.layout.Entry, bundle.Options{Entrypoints: f.layout.Entrypoints})
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	for _, route := range routes {
		if path.IsAbs(route.AssetDir) {
			return nil, route.TargetError(errAbsolute)
		}
		dir := f.layout.name(route.AssetDir)
		if route.Kind == manifest.KindAsset && !listed[dir] {
			listed[dir] = true
			if err := root.AddFiles(f.Program, dir); err != nil {
				return nil, route.TargetError(err)
			}
		}
	}
	f.Format = "eszip"
	return f, f.readSite(root)
}
