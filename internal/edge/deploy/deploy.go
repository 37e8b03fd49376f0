package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
)

// deploy switches a name to a new version, once that has loaded and is on disk. Hold the name's lock.
func (reg *Registry) deploy(d *deployment) (*Version, error) {
	if err := reg.checkProtection(d); err != nil {
		return nil, err
	}
	began := time.Now()
	d.Created = began
	d.Updated = began
	recorder := reg.newRecorder(d.Name)
	// A module with no handler can only answer 503. It is let in as a PATH at start, which a wildcard may have matched.
	requireHandler := d.source == nil
	before := reg.Version(d.Name)
	if before != nil {
		if errors.Is(before.Broken, errNewerRecord) {
			return nil, before.Broken
		}
		recorder = before.Recorder
		d.Created = before.Created
		d.pool = cmp.Or(d.pool, before.pool)
		requireHandler = d.Function != before.Function
	}
	v := reg.newVersion(d, recorder, requireHandler)
	v.Program.Enter()
	defer v.Program.Leave()
	err := reg.loadAndStore(v)
	if err == nil {
		err = reg.publish(d.Name, v)
	}
	if err != nil {
		v.retire()
		if before != nil && before.Program != nil {
			before.Program.NoteError(err)
		}
		return nil, err
	}
	recorder.Log.Info("deployed",
		"duration_ms", telemetry.Milliseconds(time.Since(began)),
		"max_isolates", v.State().MaxIsolates,
		"memory_limit", v.Program.Shape().Memory.Rounded())
	return v, nil
}

// checkProtection refuses a function that asks for tokens to be checked, if the gateway has no key to do that with.
func (reg *Registry) checkProtection(d *deployment) error {
	if d.Function.Manifest.VerifiesJWT() && reg.options.JWT == nil {
		return errNoJWTKey
	}
	return nil
}

func (reg *Registry) loadAndStore(v *Version) error {
	if v.record == nil {
		return v.Program.Load()
	}
	// The disk and the worker take their time side by side.
	loading := make(chan error, 1)
	go func() { loading <- v.Program.Load() }()
	r := *v.record
	r.Pool = v.pool
	r.CreatedAt = v.Created.UTC()
	r.UpdatedAt = v.Updated.UTC()
	draft, storeErr := reg.store.draft(v.Name, &r)
	if storeErr == nil {
		defer draft.Discard()
	}
	if err := <-loading; err != nil {
		return err
	}
	if storeErr == nil {
		storeErr = draft.Commit()
	}
	if storeErr != nil {
		return fmt.Errorf("storing the function: %w", storeErr)
	}
	return nil
}

// Delete stops serving a function, and removes it from the store.
func (reg *Registry) Delete(name string) error {
	defer reg.lock(name)()
	v := reg.Version(name)
	if v == nil {
		return ErrNotFound
	}
	// First, so that a gateway that is killed here leaves no name both free and with its grants.
	if err := reg.revokeGrants(name); err != nil {
		return err
	}
	if err := reg.store.remove(name); err != nil {
		return err
	}
	v.Recorder.Log.Info("deleted")
	return reg.publish(name, nil)
}

// Reload gives a function a new worker, and reads it again from its files or from the store.
func (reg *Registry) Reload(name string) (*Version, error) {
	defer reg.lock(name)()
	v := reg.Version(name)
	if v == nil {
		return nil, ErrNotFound
	}
	var d *deployment
	var err error
	if v.source != nil {
		d, err = v.source.read(name, nil)
	} else {
		d, err = reg.readStored(name)
	}
	if err != nil {
		return nil, err
	}
	return reg.deploy(d)
}

// Resize lets adjust change a function's pool. That is a deploy, because the pool's size decides the cgroup's.
func (reg *Registry) Resize(name string, adjust func(*PoolSize) error) (*Version, error) {
	defer reg.lock(name)()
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
	d := *v.deployment
	d.pool = &size
	return reg.deploy(&d)
}
