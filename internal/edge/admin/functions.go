package admin

import (
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/edge/store"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

// named makes an action of one that needs the function's name in a request's path.
func named(act func(r *http.Request, name string) (any, error)) action {
	return func(r *http.Request) (any, error) {
		name := r.PathValue("name")
		if !manifest.ValidName(name) {
			return nil, fail(400, "invalid function name")
		}
		return act(r, name)
	}
}

// showing makes an action that shows something of the function that a request's path names.
func (api *API) showing(show func(*deploy.Version) (any, error)) action {
	return named(func(_ *http.Request, name string) (any, error) {
		v := api.Functions.Version(name)
		if v == nil {
			return nil, deploy.ErrNotFound
		}
		return show(v)
	})
}

// deployed answers with the result of a deploy.
func (api *API) deployed(v *deploy.Version, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	return api.info(v), nil
}

func (api *API) listFunctions(*http.Request) (any, error) { return api.infos(), nil }

func (api *API) getFunction(v *deploy.Version) (any, error) { return api.info(v), nil }

func (api *API) postFunction(r *http.Request) (any, error) {
	given := r.Header.Get("X-Function-Name")
	if given == "" {
		return nil, fail(400, "missing x-function-name header")
	}
	name := manifest.Slug(given)
	if !manifest.ValidName(name) {
		return nil, fail(400, "invalid x-function-name; expected URL-safe slug")
	}
	upload, err := api.readUpload(r)
	if err != nil {
		return nil, err
	}
	v, err := api.Functions.Create(name, upload)
	switch {
	case errors.Is(err, deploy.ErrExists):
		return nil, fmt.Errorf("function '%s' exists; PUT /_internal/functions/%[1]s replaces it", name)
	case errors.Is(err, deploy.ErrOtherName):
		return nil, fail(400, "manifest name must match x-function-name")
	case err != nil:
		return nil, err
	}
	return created{api.info(v)}, nil
}

func (api *API) putFunction(r *http.Request, name string) (any, error) {
	upload, err := api.readUpload(r)
	if err != nil {
		return nil, err
	}
	v, err := api.Functions.Put(name, upload)
	if errors.Is(err, deploy.ErrOtherName) {
		return nil, fail(400, "manifest name must match function route name")
	}
	return api.deployed(v, err)
}

func (api *API) readUpload(r *http.Request) (upload deploy.Upload, err error) {
	upload.Profile = r.Header.Get("X-Function-Manifest-Profile")
	upload.Bundle, err = io.ReadAll(r.Body)
	if err != nil {
		return upload, err
	}
	if len(upload.Bundle) == 0 {
		return upload, fail(400, "empty eszip bundle")
	}
	upload.Manifest, err = base64.StdEncoding.DecodeString(r.Header.Get("X-Function-Manifest-B64"))
	if err != nil {
		return upload, fail(400, "invalid x-function-manifest-b64: expected base64")
	}
	upload.Signature, err = api.readSignature(r)
	return upload, err
}

func (api *API) readSignature(r *http.Request) ([]byte, error) {
	text := r.Header.Get("X-Bundle-Signature-Ed25519")
	signature, err := base64.StdEncoding.DecodeString(text)
	switch {
	case !api.Functions.RequiresSignature():
	case text == "":
		return nil, fail(401, "missing x-bundle-signature-ed25519 header")
	case err != nil || len(signature) != ed25519.SignatureSize:
		return nil, fail(401, "invalid x-bundle-signature-ed25519 encoding")
	}
	return signature, nil
}

func (api *API) deleteFunction(_ *http.Request, name string) (any, error) {
	return map[string]string{"status": "deleted"}, api.Functions.Delete(name)
}

func (api *API) reloadFunction(_ *http.Request, name string) (any, error) {
	return api.deployed(api.Functions.Reload(name))
}

func getPool(v *deploy.Version) (any, error) { return v.PoolSize, nil }

func (api *API) putPool(r *http.Request, name string) (any, error) {
	read := func(size *store.PoolSize) error {
		size.Min, size.Max = -1, -1 // so that one which is left out is refused
		if err := readJSON(r, size); err != nil {
			return err
		}
		if size.Min < 0 || size.Max < max(size.Min, 1) || size.Max > workerpool.MaxIsolates {
			const format = "give min and max, with 0 <= min <= max and 1 <= max <= %d"
			return invalidJSON(fmt.Sprintf(format, workerpool.MaxIsolates))
		}
		return nil
	}
	return api.deployed(api.Functions.Resize(name, read))
}
