package deploy

import (
	"fmt"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
)

// Restore serves what was uploaded earlier. Each function starts on its first request.
// One that cannot be read is listed with its error, and its file is left as it is.
func (reg *Registry) Restore() error {
	names, err := reg.store.names()
	if err != nil {
		return fmt.Errorf("reading the store of deployed functions: %w", err)
	}
	for _, name := range names {
		if err := reg.restore(name); err != nil {
			return err
		}
	}
	return nil
}

func (reg *Registry) restore(name string) error {
	defer reg.lock(name)()
	if v := reg.Version(name); v != nil {
		v.Recorder.Log.Warn("a function on the command line hides the deployed one of that name")
		return nil
	}
	d, err := reg.readStored(name)
	if err != nil {
		d = &deployment{Name: name, Broken: err, Created: time.Now(), Updated: time.Now()}
	} else {
		// It stays loaded, so that a new version with no manifest still takes over this one's.
		d.Broken = reg.checkProtection(d)
	}
	recorder := reg.newRecorder(name)
	reg.logRestored(d, recorder.Log)
	return reg.publish(name, reg.newVersion(d, recorder, false))
}

func (reg *Registry) readStored(name string) (*deployment, error) {
	r, err := reg.store.read(name)
	if err != nil {
		return nil, err
	}
	if err := reg.verify(r); err != nil {
		return nil, fmt.Errorf("%w; deploy it again with a signature", err)
	}
	return readRecord(name, r, nil)
}

func (reg *Registry) logRestored(d *deployment, log *telemetry.Log) {
	if d.Broken != nil {
		log.Error("cannot be served", "error", d.Broken)
		return
	}
	log.Info("restored")
	if !reg.RequiresSignature() {
		return
	}
	// The store is the operator's own, so a record that an earlier release accepted keeps serving.
	if err := checkSignedFor(d); err != nil {
		log.Warn("its signature does not cover its name or manifest, and would be refused in a deploy", "error", err)
	}
}
