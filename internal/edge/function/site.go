package function

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/nativesandbox/nativesandbox/internal/edge/assets"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

// ignoreFile lists the files of a site's folder that are not to be served, as a .gitignore does.
const ignoreFile = ".assetsignore"

// neverAssets hold a Worker's code and settings, which some builds put among its assets.
var neverAssets = []string{pagesWorker, pagesRoutes, "**/wrangler.json", "**/wrangler.jsonc", "**/wrangler.toml"}

// readSite reads the folder that the manifest's "assets" names, if it has that.
func (f *Function) readSite(root *bundle.Root) error {
	if f.Manifest == nil || f.Manifest.Assets == nil {
		return nil
	}
	settings := f.Manifest.Assets
	if path.IsAbs(settings.Directory) {
		return settings.DirectoryError(errAbsolute)
	}
	if err := f.readSiteFiles(root, f.layout.name(settings.Directory)); err != nil {
		return settings.DirectoryError(err)
	}
	return f.openSite()
}

func (f *Function) readSiteFiles(root *bundle.Root, dir string) error {
	names, err := root.List(dir)
	if err != nil {
		return err
	}
	ignored, err := readIgnoreFile(root, path.Join(dir, ignoreFile))
	if err != nil {
		return err
	}
	f.siteFiles = map[string][]byte{}
	size := 0
	for _, name := range names {
		inSite := strings.TrimPrefix(name, dir+"/")
		isIgnored, err := ignored.MatchesOrParentMatches(inSite)
		if err != nil {
			return fmt.Errorf("%s: %w", ignoreFile, err)
		}
		holdsRules := inSite == assets.HeadersFile || inSite == assets.RedirectsFile
		isOurs := root.Find(name).Name == f.layout.Entry || name == f.layout.name(bundle.ManifestFile)
		if isOurs || isIgnored && !holdsRules {
			continue
		}
		f.siteFiles[inSite], err = root.Read(name)
		if err != nil {
			return err
		}
		size += len(f.siteFiles[inSite])
		if err := bundle.CheckTotal(size, len(f.siteFiles)); err != nil {
			return err
		}
	}
	return nil
}

func readIgnoreFile(root *bundle.Root, name string) (*patternmatcher.PatternMatcher, error) {
	text, err := root.Read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var patterns []string
	for line := range strings.Lines(string(bundle.DecodeText(text))) {
		line = strings.TrimSuffix(strings.TrimSpace(line), "/")
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		pattern, isException := strings.CutPrefix(line, "!")
		// The matcher anchors every pattern at the top, and Git only those with a slash.
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		pattern = strings.TrimPrefix(pattern, "/")
		if isException {
			pattern = "!" + pattern
		}
		patterns = append(patterns, pattern)
	}
	matcher, err := patternmatcher.New(append(patterns, neverAssets...))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return matcher, nil
}

// openSite makes the site ready to serve, if the manifest in force has one.
func (f *Function) openSite() (err error) {
	if f.Manifest != nil && f.Manifest.Assets != nil {
		f.Site, err = assets.NewSite(f.Manifest.Assets, f.siteFiles)
	}
	return err
}

// File returns one of the program's files, to be served by an asset route.
func (f *Function) File(name string) *assets.File {
	file, known := f.routedFiles.Load(name)
	if !known {
		file, _ = f.routedFiles.LoadOrStore(name, assets.NewFile(name, f.Program.Files[name]))
	}
	return file.(*assets.File)
}
