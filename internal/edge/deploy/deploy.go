package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/store"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
)

// change is what a deploy does to the store. That of a PATH, or of a reload, is zero.
type change struct {
	bundle []byte
	edit   func(*store.Record) error
}

// begin locks a name for a change, and brings it up to date with what other gateways have stored.
// It returns the name's entry in the store, whose record is nil if there is none.
func (reg *Registry) begin(name string) (stored store.Entry, unlock func(), err error) {
	unlock = reg.lock(name)
	stored, err = reg.refresh(context.Background(), name)
	if err != nil {
		unlock()
	}
	return stored, unlock, err
}

// deploy switches a name to a new version, once that has loaded and is stored. Hold the name's lock.
func (reg *Registry) deploy(d *deployment, c change) (*Version, error) {
	if err := reg.checkProtection(d); err != nil {
		return nil, err
	}
	began := time.Now()
	d.Created = began
	d.Updated = began
	// A module with no handler can only answer 503. It is let in as a PATH at start, which a wildcard may have matched.
	requireHandler := d.source == nil
	before := reg.Version(d.Name)
	if before != nil {
		if errors.Is(before.Broken, store.ErrNewer) {
			return nil, before.Broken
		}
		d.Created = before.Created
		d.pool = cmp.Or(d.pool, before.pool)
		requireHandler = !d.sameCode
	}
	v := reg.newVersion(d, reg.recorderFor(d.Name), requireHandler)
	v.Program.Enter()
	defer v.Program.Leave()
	err := reg.loadAndStore(v, c)
	if err == nil {
		err = reg.publish(d.Name, v)
	}
	if err != nil {
		v.retire()
		err = v.Recorder.HideIn(err)
		if current := reg.Version(d.Name); current != nil {
			current.noteError(err)
		}
		return nil, err
	}
	v.logDeployed(time.Since(began))
	return v, nil
}

func (v *Version) logDeployed(took time.Duration) {
	fields := []any{
		"duration_ms", telemetry.Milliseconds(took),
		"max_isolates", v.State().MaxIsolates,
		"memory_limit", v.Program.Shape().Memory.Rounded(),
	}
	if v.Stored != nil {
		fields = append(fields, "version", v.Stored.Number)
	}
	v.Recorder.Log.Info("deployed", fields...)
}

// checkProtection refuses a function that asks for tokens to be checked, if the gateway has no key to do that with.
func (reg *Registry) checkProtection(d *deployment) error {
	if d.Manifest.VerifiesJWT() && reg.options.JWT == nil {
		return errNoJWTKey
	}
	return nil
}

func (reg *Registry) loadAndStore(v *Version, c change) error {
	if c.edit == nil {
		return v.Program.Load()
	}
	// The store and the worker take their time side by side.
	load := sync.OnceValue(v.Program.Load)
	go func() { _ = load() }()
	basis := v.revision
	overtaken := false
	edit := func(r *store.Record) error {
		overtaken = r.Revision != basis
		r.Pool = v.pool
		r.UpdatedAt = v.Updated.UTC()
		return c.edit(r)
	}
	r, err := reg.store.Change(context.Background(), v.Name, store.Change{Edit: edit, Bundle: c.bundle, Approve: load})
	if err := load(); err != nil {
		return err
	}
	if _, refused := errors.AsType[*Rejection](err); refused || errors.Is(err, ErrExists) {
		return err
	}
	if err != nil {
		return fmt.Errorf("storing the function: %w", err)
	}
	// If another gateway came between, this version lacks its change, which the next Sync then brings.
	if !overtaken {
		v.revision = r.Revision
	}
	if c.bundle != nil {
		v.Stored.Number = r.Serving
	}
	return nil
}

// Delete stops serving a function, and removes it from the store with its versions and secrets.
func (reg *Registry) Delete(name string) error {
	stored, unlock, err := reg.begin(name)
	if err != nil {
		return err
	}
	defer unlock()
	if reg.Version(name) == nil && stored.Record == nil {
		return ErrNotFound
	}
	// First, so that a gateway that is killed here leaves no name both free and with its grants.
	if err := reg.revokeGrants(name); err != nil {
		return err
	}
	if err := reg.store.Remove(context.Background(), name); err != nil {
		return err
	}
	return reg.withdraw(name)
}

// withdraw stops serving a function that has been deleted. Hold the name's lock.
func (reg *Registry) withdraw(name string) error {
	v := reg.Version(name)
	if v == nil {
		return nil
	}
	v.Recorder.Log.Info("deleted")
	v.Recorder.Tail.Close()
	return reg.publish(name, nil)
}

// Reload gives a function a new worker, and reads it again from its files or from the store.
func (reg *Registry) Reload(name string) (*Version, error) {
	stored, unlock, err := reg.begin(name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	v := reg.Version(name)
	var d *deployment
	switch {
	case v == nil:
		err = ErrNotFound
	case v.source != nil:
		d, err = v.source.read(name, nil)
	default:
		d, err = reg.readServing(name, stored)
	}
	if err != nil {
		return nil, err
	}
	d.takeSecrets(stored.Record)
	return reg.deploy(d, change{})
}

// Resize lets adjust change a function's pool. That is a deploy, because the pool's size decides the cgroup's.
func (reg *Registry) Resize(name string, adjust func(*store.PoolSize) error) (*Version, error) {
	stored, unlock, err := reg.begin(name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	v := reg.Version(name)
	if v == nil {
		return nil, ErrNotFound
	}
	size := v.PoolSize
	if err := adjust(&size); err != nil {
		return nil, err
	}
	if v.Broken != nil {
		return nil, v.Broken
	}
	d := new(*v.deployment)
	var c change
	if v.source == nil {
		d, err = reg.readServing(name, stored)
		if err != nil {
			return nil, err
		}
		c.edit = serve(d.Stored)
	}
	d.pool = &size
	d.sameCode = true
	return reg.deploy(d, c)
}
