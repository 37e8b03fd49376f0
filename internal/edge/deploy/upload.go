package deploy

import (
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/function"
	"github.com/nativesandbox/nativesandbox/internal/edge/store"
)

// Upload is a function that is sent to the gateway. It is stored, and so outlives a restart.
type Upload struct {
	Bundle    []byte
	Manifest  []byte // if there is one, it is used in place of the bundle's own
	Profile   string
	Signature []byte // of Bundle
}

// Create deploys an upload under a name that no function has.
func (reg *Registry) Create(name string, upload Upload) (*Version, error) {
	return reg.deployUpload(name, upload, false)
}

// Put deploys an upload, in place of any function of that name.
func (reg *Registry) Put(name string, upload Upload) (*Version, error) {
	return reg.deployUpload(name, upload, true)
}

func (reg *Registry) deployUpload(name string, upload Upload, mayReplace bool) (*Version, error) {
	if err := reg.verify(upload.Bundle, upload.Signature); err != nil {
		return nil, err
	}
	stored, unlock, err := reg.begin(name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	before := reg.Version(name)
	if before != nil && !mayReplace {
		return nil, ErrExists
	}
	d, err := readUpload(name, upload, before)
	if err != nil {
		return nil, explainRead(err)
	}
	if err := checkSignedFor(d); err != nil {
		if reg.RequiresSignature() {
			return nil, &Rejection{Reason: signatureFailed, Details: err.Error(), BadSignature: true}
		}
		d.Stored.Signature = nil // or it would count once the gateway is started with a key
	}
	d.takeSecrets(stored.Record)
	add := func(r *store.Record) error {
		if isDeployed(r) && !mayReplace {
			return ErrExists
		}
		r.Add(*d.Stored)
		return nil
	}
	v, err := reg.deploy(d, change{bundle: upload.Bundle, edit: add})
	return v, explainLoad(err)
}

// readUpload opens an upload. One with no manifest keeps that of the version before, if any.
func readUpload(name string, upload Upload, before *Version) (*deployment, error) {
	options := function.Options{Profile: upload.Profile}
	if len(upload.Manifest) > 0 {
		options.Manifest = upload.Manifest
	} else if before != nil && before.Manifest != nil {
		options.FallbackManifest = before.manifestJSON()
		options.FallbackProfile = before.Manifest.SelectedProfile
	}
	loaded, err := function.Read(upload.Bundle, options)
	if err != nil {
		return nil, err
	}
	version := &store.Version{
		DeployedAt:   time.Now().UTC(),
		Signature:    upload.Signature,
		SHA256:       store.Digest(upload.Bundle),
		Bytes:        len(upload.Bundle),
		ESZIPBytes:   loaded.ESZIPBytes,
		BundleFormat: loaded.Format,
		V8Version:    loaded.V8Version,
	}
	if m := loaded.Manifest; m != nil {
		if m.Name != name {
			return nil, ErrOtherName
		}
		version.Manifest = slices.Clone(loaded.ManifestJSON) // a slice of the bundle would keep all of that in memory
		version.Profile = m.SelectedProfile
	}
	return &deployment{Name: name, Function: loaded, Manifest: loaded.Manifest, Stored: version}, nil
}

func (d *deployment) manifestJSON() []byte {
	if d.Stored != nil {
		return d.Stored.Manifest
	}
	return d.Function.ManifestJSON
}
