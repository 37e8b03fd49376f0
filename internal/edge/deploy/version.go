package deploy

import (
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/function"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

// deployment is a function as it was read: from a source, or else from a record.
type deployment struct {
	Name             string
	Function         *function.Function // nil if it could not be read
	Created, Updated time.Time
	Broken           error // why a stored function cannot be served

	source *Source
	record *record
	pool   *PoolSize // nil for the gateway's
}

// Version is a function as one deploy left it.
type Version struct {
	*deployment
	Recorder *telemetry.Recorder
	PoolSize PoolSize

	// These are zero if the version is Broken.
	Program *workerpool.Program
	Limits  jsproto.Limits
	Guard   *egress.Guard
}

// PoolSize is how many isolates a function asks for. An isolate has one
// context, so the context figures are kept only to be shown again.
type PoolSize struct {
	Min        int `json:"min"`
	Max        int `json:"max"`
	ContextMin int `json:"context_min"`
	ContextMax int `json:"context_max"`
}

func (reg *Registry) newRecorder(name string) *telemetry.Recorder {
	return telemetry.NewRecorder(reg.options.Log.With("function", name), reg.options.ShowConsole)
}

// newVersion settles a deployment's limits, variables and network. It starts nothing.
// With requireHandler, a module that has no handler fails to load.
func (reg *Registry) newVersion(d *deployment, recorder *telemetry.Recorder, requireHandler bool) *Version {
	options := &reg.options
	v := &Version{deployment: d, Recorder: recorder}
	v.PoolSize = PoolSize{Min: options.Pool.Min, Max: options.Pool.Max, ContextMin: 1, ContextMax: 1}
	if d.pool != nil {
		v.PoolSize = *d.pool
	}
	if d.Broken != nil {
		return v
	}
	m := d.Function.Manifest
	limits, calls := reg.limitsFor(m, recorder.Log)
	grants := reg.grantsFor(d, recorder.Log)
	var logLevel *string
	if m != nil {
		logLevel = m.Observability.LogLevel
	}
	v.Limits = limits
	v.Guard = options.Guard.For(egress.Policy{Allow: m.Allowlist(), MaxCalls: calls, Secrets: grants.secrets})
	config := workerpool.Config{
		Services:    map[string]jshost.Service{},
		Name:        d.Name,
		Source:      jshost.Source(*d.Function.Program),
		Limits:      limits,
		Env:         grants.env,
		MinIsolates: v.PoolSize.Min,
		MaxIsolates: v.PoolSize.Max,
		Guard:       v.Guard,
		Observer:    recorder.Observer(logLevel),
		// The prelude's runners/http and node/zlib read these names.
		RunnerOptions: map[string]any{
			"requireHandler":         requireHandler,
			"entryIsUnrouted":        d.Function.EntryIsUnrouted(),
			"zlibMaxInputLength":     options.Zlib.InputBytes,
			"zlibMaxOutputLength":    options.Zlib.OutputBytes,
			"zlibOperationTimeoutMs": options.Zlib.TimeoutMs,
		},
	}
	addBindings(&config, d.Function)
	v.Program = reg.pool.NewProgram(config)
	return v
}

func (v *Version) retire() {
	if v.Program != nil {
		v.Program.Retire()
	}
}

// State returns the state of the version's program.
func (v *Version) State() workerpool.State {
	if v.Broken != nil {
		return workerpool.State{Failing: true, LastError: v.Broken}
	}
	return v.Program.State()
}
