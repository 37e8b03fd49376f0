package gateway

import (
	"errors"
	"fmt"
	"time"

	functionfile "github.com/nativesandbox/nativesandbox/internal/edge/function"
	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

var errOtherName = errors.New("the manifest names another function")

// Source is a function on the host: a module, a folder with a manifest, or a bundle.
type Source struct {
	Path                              string
	SourceRoot, ManifestPath, Profile string
}

// deployment is a function as it was read: from a source, or else from a record.
type deployment struct {
	name             string
	loaded           *functionfile.Function
	source           *Source
	record           *record
	pool             *poolSize // nil for the gateway's
	created, updated time.Time
	broken           error // why a stored function cannot be served
}

// read reads the function, which must still have the name was, if it has had one.
func (s *Source) read(was string, onInput func(string)) (*deployment, error) {
	loaded, err := functionfile.Load(s.Path, functionfile.Options{SourceRoot: s.SourceRoot, ManifestPath: s.ManifestPath, Profile: s.Profile, OnInput: onInput})
	if err != nil {
		return nil, err
	}
	if was != "" && loaded.Name != was {
		return nil, fmt.Errorf("the function '%s' is now named '%s'; restart the gateway to rename it", was, loaded.Name)
	}
	return &deployment{name: loaded.Name, loaded: loaded, source: s}, nil
}

// readRecord opens an upload. One with no manifest keeps that of the version before, if any.
func readRecord(name string, r *record, before *version) (*deployment, error) {
	options := functionfile.Options{Profile: r.Profile}
	if len(r.Manifest) > 0 {
		options.Manifest = r.Manifest
	} else if before != nil && before.loaded != nil && before.loaded.Manifest != nil {
		options.FallbackManifest, options.FallbackProfile = before.loaded.ManifestJSON, before.loaded.Manifest.SelectedProfile
	}
	loaded, err := functionfile.Read(r.Bundle, options)
	if err != nil {
		return nil, err
	}
	if m := loaded.Manifest; m != nil {
		if m.Name != name {
			return nil, errOtherName
		}
		r.Manifest, r.Profile = loaded.ManifestJSON, m.SelectedProfile
	}
	return &deployment{name: name, loaded: loaded, record: r, pool: r.Pool, created: r.CreatedAt, updated: r.UpdatedAt}, nil
}

func explainRecord(err error, namedBy string) error {
	if errors.Is(err, errOtherName) {
		return failf(400, "manifest name must match "+namedBy)
	}
	if _, ok := errors.AsType[*manifest.Error](err); ok {
		return &adminError{status: 400, Text: "invalid function manifest", Details: err.Error()}
	}
	if _, ok := errors.AsType[bundle.StartError](err); ok {
		return err
	}
	return &adminError{status: 400, Text: "invalid bundle", Details: err.Error()}
}

// explainLoad lays a failed deploy at the caller's door if the function's own code caused it.
func explainLoad(err error) error {
	failure, ok := errors.AsType[*jshost.Failure](err)
	if !ok {
		return err
	}
	switch failure.Code {
	case jsproto.CodeException, jsproto.CodeTimeout, jsproto.CodeCPULimit, jsproto.CodeHeapLimit, jsproto.CodeOOM:
		return &adminError{status: 400, Text: "the function does not load", Details: err.Error()}
	}
	return err
}

func (g *Gateway) readStored(name string) (*deployment, error) {
	r, err := g.store.read(name)
	if err != nil {
		return nil, err
	}
	if err := g.verify(r); err != nil {
		return nil, fmt.Errorf("%w; deploy it again with a signature", err)
	}
	return readRecord(name, r, nil)
}

// Add deploys a function from the host's files, until the gateway ends.
func (g *Gateway) Add(source Source) error {
	_, err := g.add(source, "", nil)
	return err
}

// add is Add for a source that may have been deployed before, under the name was.
func (g *Gateway) add(source Source, was string, onInput func(string)) (name string, err error) {
	d, err := source.read(was, onInput)
	if err != nil {
		return "", err
	}
	defer g.lock(d.name)()
	if other := g.version(d.name); was == "" && other != nil && other.source != nil {
		return "", fmt.Errorf("%s and %s are both named '%s'; rename one, or give it a manifest", other.source.Path, source.Path, d.name)
	}
	if _, err := g.deploy(d); err != nil {
		return "", fmt.Errorf("%s: %w", source.Path, err)
	}
	return d.name, nil
}

// Restore serves what the admin API deployed earlier. Each function starts on its first
// request. One that cannot be read is listed with its error, and its file is left as it is.
func (g *Gateway) Restore() error {
	names, err := g.store.names()
	if err != nil {
		return fmt.Errorf("reading the store of deployed functions: %w", err)
	}
	for _, name := range names {
		if err := g.restore(name); err != nil {
			return err
		}
	}
	return g.restoreRouting()
}

func (g *Gateway) restore(name string) error {
	defer g.lock(name)()
	if v := g.version(name); v != nil {
		v.function.log.Warn("a function on the command line hides the deployed one of that name")
		return nil
	}
	f := g.newFunction(name)
	d, err := g.readStored(name)
	if err != nil {
		d = &deployment{name: name, broken: err, created: time.Now(), updated: time.Now()}
	} else {
		// It stays loaded, so that a new version with no manifest still takes over this one's.
		d.broken = g.checkProtection(d)
	}
	g.logRestored(d, f.log)
	return g.publish(name, g.newVersion(f, d))
}

func (g *Gateway) logRestored(d *deployment, log *functionLog) {
	if d.broken != nil {
		log.Error("cannot be served", "error", d.broken)
		return
	}
	log.Info("restored")
	// The store is the operator's own, so a record that an earlier release accepted keeps serving.
	if err := checkSignedFor(d); err != nil && g.options.BundleKey != nil {
		log.Warn("its signature does not cover its name or manifest, and would be refused in a deploy", "error", err)
	}
}
