// Package deploy keeps the functions of a gateway: it reads them from files or uploads, gives them
// their limits and grants, stores them, and switches a name from one version to the next.
//
//	functions, err := deploy.Open(options)
//	err = functions.Add(deploy.Source{Path: "hello.ts"})
//	err = functions.Restore()
//	version := functions.Enter("hello")
//
// A name stands for a function, which keeps its log and metrics for as long as it is
// deployed. Each deploy makes a Version, whose code is a program in the worker pool.
package deploy

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

// Registry is the set of deployed functions.
type Registry struct {
	options  Options
	store    store
	pool     *workerpool.Pool
	versions atomic.Pointer[map[string]*Version] // by name; replaced, never changed

	mu       sync.Mutex // for changing versions
	changing map[string]chan struct{}
	closed   bool
}

// Open returns a registry with no functions. End it with Close.
func Open(options Options) (*Registry, error) {
	s, err := openStore(options.Dir)
	if err != nil {
		return nil, fmt.Errorf("opening the store of deployed functions: %w", err)
	}
	logSpare := func(text []byte) { options.Log.Warn("output of a spare worker", "text", telemetry.Clip(string(text))) }
	reg := &Registry{
		options:  options,
		store:    s,
		pool:     workerpool.New(options.Pool, options.StartWorker, options.Limits, logSpare),
		changing: map[string]chan struct{}{},
	}
	reg.versions.Store(&map[string]*Version{})
	return reg, nil
}

// Kill ends every worker at once.
func (reg *Registry) Kill() { reg.pool.Kill() }

// Close lets the requests in progress finish, with the work that they left
// to waitUntil, and returns once every worker has ended.
func (reg *Registry) Close() {
	reg.mu.Lock()
	reg.closed = true
	versions := reg.Versions()
	reg.versions.Store(&map[string]*Version{})
	reg.mu.Unlock()
	for _, v := range versions {
		v.retire()
	}
	reg.pool.Close()
}

// Enter returns the version that serves a name, or nil. It stays in service until its Program's Leave.
func (reg *Registry) Enter(name string) *Version {
	for {
		// A version is retired only after it has been replaced or removed here.
		v := reg.Version(name)
		if v == nil || v.Broken != nil {
			return nil
		}
		if v.Program.Enter() {
			return v
		}
	}
}

// Version returns a function's current version, or nil.
func (reg *Registry) Version(name string) *Version { return (*reg.versions.Load())[name] }

// Versions returns each function's current version, by name.
func (reg *Registry) Versions() (sorted []*Version) {
	versions := *reg.versions.Load()
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		sorted = append(sorted, versions[name])
	}
	return sorted
}

// lock keeps other deploys of a name out until the returned function is called.
func (reg *Registry) lock(name string) (unlock func()) {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	for reg.changing[name] != nil {
		other := reg.changing[name]
		reg.mu.Unlock()
		<-other
		reg.mu.Lock()
	}
	done := make(chan struct{})
	reg.changing[name] = done
	return func() {
		reg.mu.Lock()
		defer reg.mu.Unlock()
		delete(reg.changing, name)
		close(done)
	}
}

// publish sends a name's requests to a version, or with nil nowhere, and retires the one before.
func (reg *Registry) publish(name string, v *Version) error {
	reg.mu.Lock()
	defer reg.mu.Unlock()
	if reg.closed {
		return workerpool.ErrClosed
	}
	before := reg.Version(name)
	versions := maps.Clone(*reg.versions.Load())
	if v == nil {
		delete(versions, name)
	} else {
		versions[name] = v
		if v.Program != nil {
			v.Program.Publish()
		}
	}
	reg.versions.Store(&versions)
	if before != nil {
		before.retire()
	}
	return nil
}
