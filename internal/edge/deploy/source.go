package deploy

import (
	"context"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/edge/function"
)

// Source is a function on the host: a module, a folder with a manifest, or a bundle.
type Source struct {
	Path                              string
	SourceRoot, ManifestPath, Profile string
}

// read reads the function, which must still have its earlier name, if it has had one.
func (s *Source) read(earlierName string, onInput func(string)) (*deployment, error) {
	loaded, err := function.Load(s.Path, function.Options{
		SourceRoot:   s.SourceRoot,
		ManifestPath: s.ManifestPath,
		Profile:      s.Profile,
		OnInput:      onInput,
	})
	if err != nil {
		return nil, err
	}
	if earlierName != "" && loaded.Name != earlierName {
		const format = "the function '%s' is now named '%s'; restart the gateway to rename it"
		return nil, fmt.Errorf(format, earlierName, loaded.Name)
	}
	return &deployment{Name: loaded.Name, Function: loaded, Manifest: loaded.Manifest, source: s}, nil
}

// Add deploys a function from the host's files, until the gateway ends.
func (reg *Registry) Add(source Source) error {
	_, err := reg.add(source, "", nil)
	return err
}

// add is Add for a source that may have been deployed before.
func (reg *Registry) add(source Source, earlierName string, onInput func(string)) (name string, err error) {
	d, err := source.read(earlierName, onInput)
	if err != nil {
		return "", err
	}
	defer reg.lock(d.Name)()
	entries, err := reg.store.Read(context.Background(), d.Name)
	if err != nil {
		return "", err
	}
	d.takeSecrets(entries[d.Name].Record)
	other := reg.Version(d.Name)
	if earlierName == "" && other != nil && other.source != nil {
		const format = "%s and %s are both named '%s'; rename one, or give it a manifest"
		return "", fmt.Errorf(format, other.source.Path, source.Path, d.Name)
	}
	if _, err := reg.deploy(d, change{}); err != nil {
		return "", fmt.Errorf("%s: %w", source.Path, err)
	}
	return d.Name, nil
}
