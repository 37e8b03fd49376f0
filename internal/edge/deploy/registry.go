// Package deploy keeps the functions of a gateway: it reads them from files or uploads, gives them
// their limits and grants, stores them, and switches a name from one version to the next.
//
//	functions := deploy.New(options)
//	err := functions.Add(deploy.Source{Path: "hello.ts"})
//	err = functions.Restore(ctx, stamps.Functions)
//	version, err := functions.Enter("hello")
//
// A name stands for a function, which keeps its log and metrics for as long as it is
// deployed. Each deploy makes a Version, whose code is a program in the worker pool.
package deploy

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/nativesandbox/nativesandbox/internal/edge/store"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

// Registry is the set of deployed functions.
type Registry struct {
	options     Options
	store       store.Store
	pool        *workerpool.Pool
	bundleReads chan struct{}
	synced      map[string]string // the store's stamps, as far as they have been taken up

	mu       sync.RWMutex
	versions map[string]*Version // by name
	changing map[string]chan struct{}
	closed   bool
}

// New returns a registry with no functions. End it with Close.
func New(options Options) *Registry {
	logSpare := func(text []byte) { options.Log.Warn("output of a spare worker", "text", telemetry.Clip(string(text))) }
	return &Registry{
		options:     options,
		store:       options.Store,
		pool:        workerpool.New(options.Pool, options.StartWorker, options.Limits, logSpare),
		bundleReads: make(chan struct{}, maxBundleReads),
		versions:    map[string]*Version{},
		changing:    map[string]chan struct{}{},
	}
}

// Kill ends every worker at once.
func (reg *Registry) Kill() { reg.pool.Kill() }

// Close lets the requests in progress finish, with the work that they left
// to waitUntil, and returns once every worker has ended.
func (reg *Registry) Close() {
	reg.mu.Lock()
	reg.closed = true
	versions := reg.versions
	reg.versions = map[string]*Version{}
	reg.mu.Unlock()
	for _, v := range versions {
		v.retire()
	}
	reg.pool.Close()
	for _, v := range versions {
		v.Recorder.Tail.Close()
	}
}

// Enter returns the version that serves a name, awake. It stays in service until its Program's Leave.
// The error is ErrNotFound, or else says why its bundle cannot be had just now.
func (reg *Registry) Enter(name string) (*Version, error) {
	for {
		// A version is retired only after it has been replaced or removed here.
		v := reg.Version(name)
		switch {
		case v == nil || v.Broken != nil:
			return nil, ErrNotFound
		case v.Program == nil:
			if err := reg.wake(v); err != nil {
				return nil, err
			}
		case v.Program.Enter():
			return v, nil
		}
	}
}

// Version returns a function's current version, or nil.
func (reg *Registry) Version(name string) *Version {
	reg.mu.RLock()
	defer reg.mu.RUnlock()
	return reg.versions[name]
}

// Versions returns each function's current version, by name.
func (reg *Registry) Versions() []*Version {
	versions := reg.unsorted()
	slices.SortFunc(versions, func(a, b *Version) int { return strings.Compare(a.Name, b.Name) })
	return versions
}

func (reg *Registry) unsorted() []*Version {
	reg.mu.RLock()
	defer reg.mu.RUnlock()
	return slices.Collect(maps.Values(reg.versions))
}

// lock keeps other deploys of a name out until the returned function is called.
func (reg *Registry) lock(name string) (unlock func()) {
	for {
		unlock, freed := reg.tryLock(name)
		if unlock != nil {
			return unlock
		}
		<-freed
	}
}

// tryLock is lock, or else returns a channel that closes when the name is free.
func (reg *Registry) tryLock(name string) (unlock func(), freed <-chan struct{}) {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	if other := reg.changing[name]; other != nil {
		return nil, other
	}
	done := make(chan struct{})
	reg.changing[name] = done
	return func() {
		reg.mu.Lock()
		defer reg.mu.Unlock()
		delete(reg.changing, name)
		close(done)
	}, nil
}

// publish sends a name's requests to a version, or with nil nowhere, and retires the one before.
func (reg *Registry) publish(name string, v *Version) error {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	if reg.closed {
		return workerpool.ErrClosed
	}
	reg.switchLocked(name, v)
	return nil
}

// replace publishes a version in place of another, if that still serves. It needs no lock on the name.
func (reg *Registry) replace(before, v *Version) {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	if reg.versions[v.Name] == before {
		reg.switchLocked(v.Name, v)
	}
}

func (reg *Registry) switchLocked(name string, v *Version) {
	before := reg.versions[name]
	if v == nil {
		delete(reg.versions, name)
	} else {
		reg.versions[name] = v
	}
	if v != nil && v.Program != nil {
		v.Program.Publish()
	}
	if before != nil {
		before.retire()
	}
}
