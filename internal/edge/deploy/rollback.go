package deploy

import (
	"context"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/edge/store"
)

// History returns a function's stored versions, the oldest first, and the number of the one that serves here.
func (reg *Registry) History(name string) (versions []store.Version, serving int, err error) {
	r, err := reg.recordOf(name)
	if err != nil {
		return nil, 0, err
	}
	if v := reg.Version(name); v != nil && v.source != nil {
		return r.Versions, 0, nil
	}
	return r.Versions, r.Serving, nil
}

// recordOf returns an empty record for a PATH that has none.
func (reg *Registry) recordOf(name string) (*store.Record, error) {
	entries, err := reg.store.Read(context.Background(), name)
	switch stored := entries[name]; {
	case err != nil:
		return nil, err
	case stored.Record != nil || stored.Err != nil:
		return stored.Record, stored.Err
	case reg.Version(name) == nil:
		return nil, ErrNotFound
	}
	return &store.Record{}, nil
}

// Rollback deploys a stored version again: that with a number, or with 0, the one that the serving one replaced.
// The function keeps the secrets and the pool that it has.
func (reg *Registry) Rollback(name string, number int) (*Version, error) {
	stored, unlock, err := reg.begin(name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	current := reg.Version(name)
	switch {
	case current == nil:
		return nil, ErrNotFound
	case current.source != nil:
		return nil, &Rejection{Reason: "no earlier version", Details: "the function is a PATH of `serve`"}
	case stored.Err != nil:
		return nil, stored.Err
	}
	target, err := chooseVersion(stored.Record, number)
	if err != nil {
		return nil, err
	}
	d := reg.describe(name, stored.Record, target)
	if err := reg.readBundle(d); err != nil {
		return nil, err
	}
	v, err := reg.deploy(d, change{edit: serve(target)})
	return v, explainLoad(err)
}

func chooseVersion(r *store.Record, number int) (*store.Version, error) {
	target := r.Find(number)
	reason := "no such version"
	if number == 0 {
		target = r.Previous()
		reason = "no earlier version"
	}
	if target != nil {
		return target, nil
	}
	oldest := r.Versions[0].Number
	newest := r.Versions[len(r.Versions)-1].Number
	details := fmt.Sprintf("version %d is serving, and %d to %d are kept", r.Serving, oldest, newest)
	if oldest == newest {
		details = "the function has been deployed only once"
	}
	return nil, &Rejection{Reason: reason, Details: details}
}

// serve is the edit that has a stored version serve, unless another gateway has just dropped it.
func serve(version *store.Version) func(*store.Record) error {
	return func(r *store.Record) error {
		if kept := r.Find(version.Number); kept == nil || kept.SHA256 != version.SHA256 {
			return &Rejection{Reason: "no such version", Details: "another gateway has removed it"}
		}
		r.Serving = version.Number
		return nil
	}
}
