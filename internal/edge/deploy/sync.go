package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/edge/store"
)

// Restore serves what was uploaded earlier, as its stamps list it. It reads no bundle. A function
// that cannot be read is listed with its error, and is left in the store as it is.
func (reg *Registry) Restore(ctx context.Context, stamps map[string]string) error {
	entries, err := reg.store.Read(ctx, slices.Collect(maps.Keys(stamps))...)
	if err != nil {
		return err
	}
	for name, stored := range entries {
		if err := reg.restore(name, stored); err != nil {
			return err
		}
	}
	reg.synced = maps.Clone(stamps)
	return nil
}

func (reg *Registry) restore(name string, stored store.Entry) error {
	defer reg.lock(name)()
	if v := reg.Version(name); v != nil && (stored.Err != nil || isDeployed(stored.Record)) {
		v.Recorder.Log.Warn("a function on the command line hides the deployed one of that name")
	}
	return reg.apply(name, stored)
}

// Sync takes up what other gateways have changed, as the store's stamps show it. One goroutine calls it, after Restore.
func (reg *Registry) Sync(ctx context.Context, stamps map[string]string) error {
	for name, stamp := range stamps {
		if reg.synced[name] == stamp {
			continue
		}
		done, err := reg.syncOne(ctx, name)
		if err != nil {
			return err
		}
		if done {
			reg.synced[name] = stamp
		}
	}
	for name := range reg.synced {
		if _, stays := stamps[name]; stays {
			continue
		}
		done, err := reg.syncOne(ctx, name)
		if err != nil {
			return err
		}
		if done {
			delete(reg.synced, name)
		}
	}
	return nil
}

// syncOne leaves a name for the next time if it is being deployed here, or if it could not be read just now.
func (reg *Registry) syncOne(ctx context.Context, name string) (done bool, err error) {
	unlock, _ := reg.tryLock(name)
	if unlock == nil {
		return false, nil
	}
	defer unlock()
	stored, err := reg.refresh(ctx, name)
	isFinal := stored.Err == nil || errors.Is(stored.Err, store.ErrDamaged) || errors.Is(stored.Err, store.ErrNewer)
	return err == nil && isFinal, err
}

// refresh serves what the store has for a name, and returns that. Hold the name's lock.
func (reg *Registry) refresh(ctx context.Context, name string) (store.Entry, error) {
	entries, err := reg.store.Read(ctx, name)
	if err != nil {
		return store.Entry{}, err
	}
	return entries[name], reg.apply(name, entries[name])
}

func isDeployed(r *store.Record) bool { return r != nil && r.Serving != 0 }

// apply serves a stored entry, asleep, unless that is being served. Hold the name's lock.
func (reg *Registry) apply(name string, stored store.Entry) error {
	before := reg.Version(name)
	r := stored.Record
	switch {
	case stored.Err != nil:
		return reg.applyUnreadable(name, stored.Err)
	case before != nil && before.source != nil:
		return reg.applySecrets(before, r)
	case !isDeployed(r):
		return reg.withdraw(name)
	case before != nil && before.revision == r.Revision:
		return nil
	}
	d := reg.describe(name, r, r.Find(r.Serving))
	v := reg.newVersion(d, reg.recorderFor(name), false)
	switch {
	case d.Broken != nil:
		v.Recorder.Log.Error("cannot be served", "error", d.Broken)
	case before == nil:
		v.Recorder.Log.Info("restored", "version", d.Stored.Number)
	default:
		v.Recorder.Log.Info("updated", "version", d.Stored.Number)
	}
	return reg.publish(name, v)
}

// applyUnreadable keeps a version that is serving, as it must while a newer release shares the store.
func (reg *Registry) applyUnreadable(name string, cause error) error {
	before := reg.Version(name)
	if before != nil && before.Broken == nil {
		before.noteError(cause)
		return nil
	}
	if before != nil && before.Broken.Error() == cause.Error() {
		return nil
	}
	d := &deployment{Name: name, Broken: cause, Created: time.Now(), Updated: time.Now()}
	v := reg.newVersion(d, reg.recorderFor(name), false)
	v.Recorder.Log.Error("cannot be served", "error", cause)
	return reg.publish(name, v)
}

// describe returns a stored version as far as that is known without its bundle.
func (reg *Registry) describe(name string, r *store.Record, version *store.Version) *deployment {
	// The copy lets go of the record's other versions.
	d := &deployment{Name: name, Created: r.CreatedAt, Updated: r.UpdatedAt, Stored: new(*version), pool: r.Pool}
	d.takeSecrets(r)
	if len(version.Manifest) > 0 {
		d.Manifest, d.Broken = manifest.Parse("manifest", version.Manifest, version.Profile)
	}
	if d.Broken == nil {
		d.Broken = reg.checkProtection(d)
	}
	if d.Broken == nil && reg.RequiresSignature() && version.Signature == nil {
		d.Broken = unsigned(&Rejection{Reason: signatureFailed, BadSignature: true})
	}
	return d
}

func unsigned(cause error) error { return fmt.Errorf("%w; deploy it again with a signature", cause) }
