package gateway

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
)

func (g *Gateway) listFunctions(*http.Request) (any, error) {
	infos := []functionInfo{}
	for _, v := range g.versions() {
		infos = append(infos, v.info())
	}
	return infos, nil
}

// with runs act on the function that a request's path names.
func (g *Gateway) with(r *http.Request, act func(*version) (any, error)) (any, error) {
	name := r.PathValue("name")
	if !manifest.ValidName(name) {
		return nil, failf(400, "invalid function name")
	}
	if r.Method != http.MethodGet {
		defer g.lock(name)()
	}
	v := g.version(name)
	if v == nil {
		return nil, errNotFound
	}
	return act(v)
}

func (g *Gateway) getFunction(r *http.Request) (any, error) {
	return g.with(r, func(v *version) (any, error) { return v.info(), nil })
}

func (g *Gateway) postFunction(r *http.Request) (any, error) {
	given := r.Header.Get("X-Function-Name")
	if given == "" {
		return nil, failf(400, "missing x-function-name header")
	}
	name := manifest.Slug(given)
	if !manifest.ValidName(name) {
		return nil, failf(400, "invalid x-function-name; expected URL-safe slug")
	}
	upload, err := g.readUpload(r)
	if err != nil {
		return nil, err
	}
	defer g.lock(name)()
	if g.version(name) != nil {
		return nil, fmt.Errorf("function '%s' exists; PUT /_internal/functions/%[1]s replaces it", name)
	}
	info, err := g.deployUpload(name, upload, "x-function-name")
	return created{info}, err
}

func (g *Gateway) putFunction(r *http.Request) (any, error) {
	name := r.PathValue("name")
	if !manifest.ValidName(name) {
		return nil, failf(400, "invalid function name")
	}
	upload, err := g.readUpload(r)
	if err != nil {
		return nil, err
	}
	defer g.lock(name)()
	return g.deployUpload(name, upload, "function route name")
}

func (g *Gateway) readUpload(r *http.Request) (*record, error) {
	upload := &record{Profile: r.Header.Get("X-Function-Manifest-Profile")}
	var err error
	if upload.Bundle, err = io.ReadAll(r.Body); err != nil {
		return nil, err
	}
	if len(upload.Bundle) == 0 {
		return nil, failf(400, "empty eszip bundle")
	}
	if upload.Manifest, err = base64.StdEncoding.DecodeString(r.Header.Get("X-Function-Manifest-B64")); err != nil {
		return nil, failf(400, "invalid x-function-manifest-b64: expected base64")
	}
	upload.Signature, err = g.readSignature(r)
	if err != nil {
		return nil, err
	}
	return upload, g.verify(upload)
}

func (g *Gateway) deployUpload(name string, upload *record, namedBy string) (functionInfo, error) {
	d, err := readRecord(name, upload, g.version(name))
	if err != nil {
		return functionInfo{}, explainRecord(err, namedBy)
	}
	if err := checkSignedFor(d); err != nil {
		if g.options.BundleKey != nil {
			return functionInfo{}, &adminError{status: 401, Text: signatureFailed, Details: err.Error()}
		}
		upload.Signature = nil // or it would count once the gateway is started with a key
	}
	info, err := g.deploy(d)
	return info, explainLoad(err)
}

func (g *Gateway) deleteFunction(r *http.Request) (any, error) {
	return g.with(r, func(v *version) (any, error) {
		// First, so that a gateway that is killed here leaves no name both free and with its grants.
		if err := g.revokeGrants(v.name); err != nil {
			return nil, err
		}
		if err := g.store.remove(v.name); err != nil {
			return nil, err
		}
		v.function.log.Info("deleted")
		return map[string]string{"status": "deleted"}, g.publish(v.name, nil)
	})
}

// reloadFunction gives a function a new worker, and reads it again from its files or from the store.
func (g *Gateway) reloadFunction(r *http.Request) (any, error) {
	return g.with(r, func(v *version) (any, error) {
		read := func() (*deployment, error) { return g.readStored(v.name) }
		if v.source != nil {
			read = func() (*deployment, error) { return v.source.read(v.name, nil) }
		}
		d, err := read()
		if err != nil {
			return nil, err
		}
		return g.deploy(d)
	})
}

// poolSize is a function's own setting of its pool. An isolate has one
// context, so the context figures are kept only to be shown again.
type poolSize struct {
	Min        int `json:"min"`
	Max        int `json:"max"`
	ContextMin int `json:"context_min"`
	ContextMax int `json:"context_max"`
}

func (g *Gateway) poolOf(d *deployment) poolSize {
	if d.pool != nil {
		return *d.pool
	}
	return poolSize{Min: g.options.Pool.Min, Max: g.options.Pool.Max, ContextMin: 1, ContextMax: 1}
}

func (g *Gateway) getPool(r *http.Request) (any, error) {
	return g.with(r, func(v *version) (any, error) { return g.poolOf(v.deployment), nil })
}

// putPool is a deploy, because the pool's size decides the cgroup's.
func (g *Gateway) putPool(r *http.Request) (any, error) {
	return g.with(r, func(v *version) (any, error) {
		pool := g.poolOf(v.deployment)
		pool.Min, pool.Max = -1, -1
		if err := readJSON(r, &pool); err != nil {
			return nil, err
		}
		if pool.Min < 0 || pool.Max < max(pool.Min, 1) || pool.Max > MaxIsolates {
			return nil, &adminError{status: 400, Text: "invalid json body", Details: fmt.Sprintf("give min and max, with 0 <= min <= max and 1 <= max <= %d", MaxIsolates)}
		}
		if v.broken != nil {
			return nil, v.broken
		}
		d := *v.deployment
		d.pool = &pool
		return g.deploy(&d)
	})
}
