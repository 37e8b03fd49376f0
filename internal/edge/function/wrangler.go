package function

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

// deployPointer is where a framework's build says which configuration it wrote.
const deployPointer = ".wrangler/deploy/config.json"

// wranglerFiles are looked for in this order, as Cloudflare's own tool does.
var wranglerFiles = []string{deployPointer, "wrangler.json", "wrangler.jsonc", "wrangler.toml"}

// Cloudflare Pages keeps these among the assets.
const (
	pagesWorker = "_worker.js"
	pagesRoutes = "_routes.json"
)

// pagesFunctions is the folder, beside the configuration, from which Cloudflare makes a pagesWorker.
const pagesFunctions = "functions"

func isWranglerFile(file string) bool {
	name := strings.ToLower(filepath.Base(file))
	return strings.HasPrefix(name, "wrangler.") && slices.Contains([]string{".json", ".jsonc", ".toml"}, path.Ext(name))
}

// findWrangler returns the file that configures a folder as a Worker, or "".
func findWrangler(dir string) string {
	for _, name := range wranglerFiles {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return name
		}
	}
	return ""
}

// loadWrangler loads the Worker that a file in dir configures.
func loadWrangler(dir, file string, options Options) (*Function, error) {
	root, name, err := bundle.OpenRootOf(filepath.Join(dir, path.Base(file)), options.SourceRoot, "")
	if err != nil {
		return nil, err
	}
	defer root.Close()
	root.OnInput = options.OnInput
	if file == deployPointer {
		name, err = followPointer(root, path.Join(path.Dir(name), deployPointer))
		if err != nil {
			return nil, err
		}
	}
	text, err := root.Read(name)
	if err != nil {
		return nil, err
	}
	config, err := manifest.ParseWrangler(name, text, options.Profile)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	config.Name = cmp.Or(options.Name, config.Name, manifest.Slug(filepath.Base(absolute)))

	f := &Function{Format: "eszip", Manifest: config.Manifest, layout: layout{ManifestDir: path.Dir(name)}}
	if config.Pages {
		if err := f.readPagesFolder(root); err != nil {
			return nil, err
		}
	}
	if err := f.bundleWorker(root, config); err != nil {
		return nil, err
	}
	if err := f.readSite(root); err != nil {
		return nil, err
	}
	text, err = config.JSON()
	if err != nil {
		return nil, err
	}
	// It is read back as a gateway will read it from a bundle.
	return f, f.setManifest(name, text, options.Profile)
}

func followPointer(root *bundle.Root, name string) (string, error) {
	text, err := root.Read(name)
	if err != nil {
		return "", err
	}
	var pointer struct{ ConfigPath string }
	err = json.Unmarshal(bundle.DecodeText(text), &pointer)
	if err != nil || pointer.ConfigPath == "" {
		return "", fmt.Errorf("%s has no configPath; build the application again, or delete that file", name)
	}
	return path.Join(path.Dir(name), strings.ReplaceAll(pointer.ConfigPath, `\`, "/")), nil
}

// readPagesFolder fills in the manifest from what a build for Cloudflare Pages left among its assets.
func (f *Function) readPagesFolder(root *bundle.Root) error {
	assets := f.Manifest.Assets
	inFolder := func(name string) string { return f.layout.name(path.Join(assets.Directory, name)) }
	assets.NotFound = manifest.NotFoundSinglePage
	if root.Find(inFolder("404.html")).Err == nil {
		assets.NotFound = manifest.NotFoundPage
	}
	worker := root.Find(inFolder(pagesWorker))
	if errors.Is(worker.Err, fs.ErrNotExist) {
		// Served without them, the site would lack its routes, and any guard that a middleware puts on its files.
		if root.Find(f.layout.name(pagesFunctions)).IsDir {
			return fmt.Errorf("the Pages Functions in %s/ are not compiled; run `wrangler pages functions build "+
				"--outdir %s` first", pagesFunctions, path.Join(assets.Directory, pagesWorker))
		}
		return nil
	}
	f.Manifest.Entrypoint = path.Join(assets.Directory, pagesWorker)
	if worker.IsDir {
		f.Manifest.Entrypoint += "/index.js"
	}
	assets.FunctionFirst = []string{"/*"}
	routes, err := root.Read(inFolder(pagesRoutes))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	assets.FunctionFirst, err = manifest.ParsePagesRoutes(inFolder(pagesRoutes), routes)
	return err
}

func (f *Function) bundleWorker(root *bundle.Root, config *manifest.Wrangler) (err error) {
	if config.Entrypoint == "" {
		return f.bundleAssetsOnly()
	}
	f.layout.Entry, err = f.findModule(root, config.Entrypoint)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; if a build writes it, run that first", err)
	}
	if err != nil {
		return config.EntrypointError(err)
	}
	options := bundle.Options{
		Define: map[string]string{"process.env.NODE_ENV": `"production"`},
		Alias:  map[string]string{},
	}
	maps.Copy(options.Define, config.Define)
	for specifier, to := range config.Alias {
		if strings.HasPrefix(to, ".") {
			to = "./" + f.layout.name(to)
		}
		options.Alias[specifier] = to
	}
	f.Program, err = root.Bundle(f.layout.Entry, options)
	return err
}

// bundleAssetsOnly gives a site that has no code a function, which leaves every answer to the site.
func (f *Function) bundleAssetsOnly() (err error) {
	const entry = "assets.js"
	f.Manifest.Entrypoint = entry
	f.Manifest.Assets.Binding = "ASSETS"
	f.Manifest.Assets.FunctionFirst = []string{"!/*"}
	f.layout.Entry = entry
	const code = "export default { fetch: (request, env) => env.ASSETS.fetch(request) };"
	f.Program, err = bundle.FromText(entry, code, bundle.Options{})
	return err
}
