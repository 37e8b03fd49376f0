package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/netservice"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// A worker's threads: Go's and V8's own, and a few for each isolate.
const (
	basePids       = 128
	pidsPerIsolate = 4
)

func (g *Gateway) newFunction(name string) *function {
	return &function{log: newFunctionLog(g.log.With("function", name), g.options.ShowConsole)}
}

// shapeFor sizes a cgroup for a pool. Under the operator's ceiling, the pool may have to be smaller.
func (g *Gateway) shapeFor(limits jsproto.Limits, wanted int) (shape Shape, isolates int) {
	ceiling := g.options.FunctionMemory
	fits := func(isolates int) bool { return limits.WorkerBytes(isolates) <= ceiling.Bytes() }
	for isolates = wanted; isolates > 1 && !fits(isolates); {
		isolates--
	}
	memory := ceiling
	if limits.HeapMiB > 0 {
		memory = units.Bytes(min(limits.WorkerBytes(isolates), ceiling.Bytes()))
	}
	return Shape{Memory: memory, CPUs: g.options.FunctionCPUs, Pids: basePids + pidsPerIsolate*isolates, HeapMiB: limits.HeapMiB}, isolates
}

// newVersion settles a deployment's limits, variables and network. It starts nothing.
func (g *Gateway) newVersion(f *function, d *deployment) *version {
	v := &version{deployment: d, gateway: g, function: f, logLevel: slog.LevelDebug}
	if d.broken != nil {
		return v
	}
	m, size := d.loaded.Manifest, g.poolOf(d)
	limits, calls := g.limitsFor(m, f.log)
	grants := g.grantsFor(d, f.log)
	policy := egress.Policy{Allow: m.Allowlist(), MaxCalls: calls, Secrets: grants.secrets}
	if m != nil && m.Observability.LogLevel != nil {
		v.logLevel = levelNamed(*m.Observability.LogLevel)
	}
	pool := jsproto.Pool{TasksPerIsolate: g.options.Pool.RequestsPerIsolate, IdleTimeout: g.options.Pool.IdleTimeout}
	v.shape, pool.Max = g.shapeFor(limits, size.Max)
	pool.Min = min(size.Min, pool.Max)
	v.slots, v.guard = make(chan struct{}, pool.Max*pool.TasksPerIsolate), g.options.Guard.For(policy)
	v.config = jshost.Config{
		Source: jshost.Source(*d.loaded.Program), Services: paced(netservice.All(v.guard)),
		Settings: jsproto.Settings{
			Name: d.name, Profile: jsproto.ProfileFunction, Runner: "runners/http", Limits: limits, Pool: pool, Env: grants.env,
			Options: g.options.Zlib.forPrelude(),
		},
	}
	v.config.Settings.Options["entryIsUnrouted"] = d.loaded.EntryIsUnrouted()
	return v
}

// deploy switches a name to a new version, once that has loaded and is on disk. Hold the name's lock.
func (g *Gateway) deploy(d *deployment) (functionInfo, error) {
	if err := g.checkProtection(d); err != nil {
		return functionInfo{}, err
	}
	began, f, before := time.Now(), g.newFunction(d.name), g.version(d.name)
	d.created, d.updated = began, began
	if before != nil {
		if errors.Is(before.broken, errNewerRecord) {
			return functionInfo{}, before.broken
		}
		f, d.created, d.pool = before.function, before.created, cmp.Or(d.pool, before.pool)
	}
	v := g.newVersion(f, d)
	// A module with no handler can only answer 503. It is let in as a PATH at start, which a wildcard may have matched.
	isNewCode := before == nil || d.loaded != before.loaded
	v.config.Settings.Options["requireHandler"] = isNewCode && (before != nil || d.source == nil)
	v.enter()
	defer v.leave()
	err := g.loadAndStore(v)
	if err == nil {
		err = g.publish(d.name, v)
	}
	if err != nil {
		v.retire()
		if before != nil {
			before.noteError(err)
		}
		return functionInfo{}, err
	}
	f.log.Info("deployed", "duration_ms", milliseconds(time.Since(began)), "max_isolates", v.config.Settings.Pool.Max, "memory_limit", v.shape.Memory.Rounded())
	return v.info(), nil
}

func (g *Gateway) loadAndStore(v *version) error {
	if v.record == nil {
		_, err := v.running(true)
		return err
	}
	loading := make(chan error, 1)
	go func() { // the disk and the worker take their time side by side
		_, err := v.running(true)
		loading <- err
	}()
	r := *v.record
	r.Pool, r.CreatedAt, r.UpdatedAt = v.pool, v.created.UTC(), v.updated.UTC()
	draft, storeErr := g.store.draft(&r)
	if err := <-loading; err != nil {
		os.Remove(draft)
		return err
	}
	if storeErr == nil {
		storeErr = commit(draft, g.store.path(v.name))
	}
	if storeErr != nil {
		return fmt.Errorf("storing the function: %w", storeErr)
	}
	return nil
}
