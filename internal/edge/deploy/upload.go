package deploy

import "github.com/nativesandbox/nativesandbox/internal/edge/function"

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
	r := &record{Bundle: upload.Bundle, Manifest: upload.Manifest, Profile: upload.Profile, Signature: upload.Signature}
	if err := reg.verify(r); err != nil {
		return nil, err
	}
	defer reg.lock(name)()
	before := reg.Version(name)
	if before != nil && !mayReplace {
		return nil, ErrExists
	}
	d, err := readRecord(name, r, before)
	if err != nil {
		return nil, explainRead(err)
	}
	if err := checkSignedFor(d); err != nil {
		if reg.RequiresSignature() {
			return nil, &Rejection{Reason: signatureFailed, Details: err.Error(), BadSignature: true}
		}
		r.Signature = nil // or it would count once the gateway is started with a key
	}
	v, err := reg.deploy(d)
	return v, explainLoad(err)
}

// readRecord opens an upload. One with no manifest keeps that of the version before, if any.
func readRecord(name string, r *record, before *Version) (*deployment, error) {
	options := function.Options{Profile: r.Profile}
	if len(r.Manifest) > 0 {
		options.Manifest = r.Manifest
	} else if before != nil && before.Function != nil && before.Function.Manifest != nil {
		options.FallbackManifest = before.Function.ManifestJSON
		options.FallbackProfile = before.Function.Manifest.SelectedProfile
	}
	loaded, err := function.Read(r.Bundle, options)
	if err != nil {
		return nil, err
	}
	if m := loaded.Manifest; m != nil {
		if m.Name != name {
			return nil, ErrOtherName
		}
		r.Manifest = loaded.ManifestJSON
		r.Profile = m.SelectedProfile
	}
	return &deployment{
		Name:     name,
		Function: loaded,
		Created:  r.CreatedAt,
		Updated:  r.UpdatedAt,
		record:   r,
		pool:     r.Pool,
	}, nil
}
