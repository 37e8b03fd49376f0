package deploy

import (
	"context"
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/edge/function"
	"github.com/nativesandbox/nativesandbox/internal/edge/store"
	"github.com/nativesandbox/nativesandbox/internal/js/bundle"
)

// A stored function is asleep while it has no bundle in memory. Its first request wakes it, and
// it falls asleep again once it is idle. Each is a switch to another Version of the same deploy.

// maxBundleReads bounds the bundles that are on their way into memory.
const maxBundleReads = 8

// passingError is a failure to read a bundle that a later try may not meet.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

// readServing returns the serving version of a stored function, with its bundle.
func (reg *Registry) readServing(name string, stored store.Entry) (*deployment, error) {
	if stored.Err != nil {
		return nil, stored.Err
	}
	d := reg.describe(name, stored.Record, stored.Record.Find(stored.Record.Serving))
	return d, reg.readBundle(d)
}

// readBundle gives a deployment from describe its Function.
func (reg *Registry) readBundle(d *deployment) error {
	if d.Broken != nil {
		return d.Broken
	}
	reg.bundleReads <- struct{}{}
	defer func() { <-reg.bundleReads }()
	content, err := reg.store.Bundle(context.Background(), d.Name, d.Stored)
	if errors.Is(err, store.ErrNoBundle) {
		return err
	}
	if err != nil {
		return passingError{err}
	}
	if err := reg.verify(content, d.Stored.Signature); err != nil {
		return unsigned(err)
	}
	options := function.Options{Profile: d.Stored.Profile}
	if len(d.Stored.Manifest) > 0 {
		options.Manifest = d.Stored.Manifest
	}
	d.Function, err = function.Read(content, options)
	if _, ok := errors.AsType[bundle.StartError](err); ok {
		return passingError{err}
	}
	return err
}

// wake reads a version's bundle, and switches to one that is awake or else Broken, unless a deploy has come first.
// Callers that come together share one try.
func (reg *Registry) wake(asleep *Version) error {
	_, err, _ := asleep.waking.Do("", func() (any, error) {
		if reg.Version(asleep.Name) != asleep {
			return nil, nil
		}
		d := new(*asleep.deployment)
		err := reg.readBundle(d)
		if _, passing := errors.AsType[passingError](err); passing {
			asleep.noteError(err)
			return nil, err
		}
		d.Broken = err
		reg.logWoken(d, asleep)
		reg.replace(asleep, reg.sibling(asleep, d))
		return nil, nil
	})
	return err
}

func (reg *Registry) logWoken(d *deployment, asleep *Version) {
	log := asleep.Recorder.Log
	if d.Broken != nil {
		log.Error("cannot be served", "error", d.Broken)
		return
	}
	if !reg.RequiresSignature() {
		return
	}
	// The store is the operator's own, so a record that an earlier release accepted keeps serving.
	if err := checkSignedFor(d); err != nil {
		log.Warn("its signature does not cover its name or manifest, and would be refused in a deploy", "error", err)
	}
}

// Rest puts idle functions to sleep, and wakes those that are to keep a minimum of isolates.
// Call it only while the store answers, so that no function loses a bundle that it cannot get back.
func (reg *Registry) Rest() {
	for _, v := range reg.unsorted() {
		switch {
		case v.source != nil || v.Broken != nil:
		case v.Program == nil && v.PoolSize.Min > 0:
			go func() { _ = reg.wake(v) }() // the error is the version's LastError
		case v.Program != nil && v.Program.IsAbandoned():
			d := new(*v.deployment)
			d.Function = nil
			reg.replace(v, reg.sibling(v, d))
		}
	}
}
