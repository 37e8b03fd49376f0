package deploy

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/function"
	"github.com/nativesandbox/nativesandbox/internal/edge/manifest"
	"github.com/nativesandbox/nativesandbox/internal/edge/store"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/nativesandbox/nativesandbox/internal/egress"
	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"golang.org/x/sync/singleflight"
)

// deployment is a function as it was read: from a source, or else from the store.
type deployment struct {
	Name             string
	Function         *function.Function // nil while it is asleep, or if it could not be read
	Manifest         *manifest.Manifest // nil if there is none
	Stored           *store.Version     // nil for a PATH
	Created, Updated time.Time
	Broken           error // why a stored function cannot be served

	source   *Source
	pool     *store.PoolSize // nil for the gateway's
	secrets  map[string]string
	revision string // of the record that the secrets, and all else of a stored function, are from
	sameCode bool   // as that of the version before
}

// Version is a function as one deploy left it.
type Version struct {
	*deployment
	settings

	// These are nil if the version is Broken or asleep. Registry.Enter returns no such version.
	Program *workerpool.Program
	Guard   *egress.Guard

	waking    singleflight.Group
	lastError atomic.Pointer[error] // while it has no Program
}

// settings are what the gateway has settled for a deployment.
type settings struct {
	Recorder *telemetry.Recorder
	PoolSize store.PoolSize
	Limits   jsproto.Limits

	isolates      int // the most that fit its worker
	outboundCalls int
	grants        granted
}

// recorderFor returns the recorder that a function has, or a new one. Hold the name's lock.
func (reg *Registry) recorderFor(name string) *telemetry.Recorder {
	if v := reg.Version(name); v != nil {
		return v.Recorder
	}
	return telemetry.NewRecorder(reg.options.Log, reg.options.ShowConsole, "function", name)
}

// newVersion settles a deployment's limits, variables and network. It starts nothing.
// With requireHandler, a module that has no handler fails to load.
func (reg *Registry) newVersion(d *deployment, recorder *telemetry.Recorder, requireHandler bool) *Version {
	pool := &reg.options.Pool
	v := &Version{deployment: d}
	v.Recorder = recorder
	v.PoolSize = store.PoolSize{Min: pool.Min, Max: pool.Max, ContextMin: 1, ContextMax: 1}
	if d.pool != nil {
		v.PoolSize = *d.pool
	}
	if d.Broken != nil {
		return v
	}
	recorder.Hide(slices.Collect(maps.Values(d.secrets))...)
	v.Limits, v.outboundCalls = reg.limitsFor(d.Manifest, recorder.Log)
	v.isolates = pool.IsolatesFor(v.Limits, v.PoolSize.Max)
	v.grants = reg.grantsFor(d, recorder.Log)
	if d.Function != nil {
		reg.addProgram(v, requireHandler)
	}
	return v
}

// sibling returns a version with another's settings, for the same deployment as it wakes or falls asleep.
func (reg *Registry) sibling(other *Version, d *deployment) *Version {
	v := &Version{deployment: d, settings: other.settings}
	if d.Function != nil && d.Broken == nil {
		reg.addProgram(v, false)
	}
	v.noteError(other.State().LastError)
	return v
}

func (reg *Registry) addProgram(v *Version, requireHandler bool) {
	options := &reg.options
	d := v.deployment
	var logLevel *string
	if d.Manifest != nil {
		logLevel = d.Manifest.Observability.LogLevel
	}
	policy := egress.Policy{Allow: d.Manifest.Allowlist(), MaxCalls: v.outboundCalls, Secrets: v.grants.secrets}
	v.Guard = options.Guard.For(policy)
	config := workerpool.Config{
		Services:    map[string]jshost.Service{},
		Name:        d.Name,
		Source:      jshost.Source(*d.Function.Program),
		Limits:      v.Limits,
		Env:         v.grants.env,
		MinIsolates: v.PoolSize.Min,
		MaxIsolates: v.PoolSize.Max,
		Guard:       v.Guard,
		Observer:    v.Recorder.Observer(logLevel),
		// The prelude's runners/http and node/zlib read these names.
		RunnerOptions: map[string]any{
			"requireHandler":         requireHandler,
			"hasCrons":               d.Manifest != nil && len(d.Manifest.Crons) > 0,
			"entryIsUnrouted":        d.Function.EntryIsUnrouted(),
			"zlibMaxInputLength":     options.Zlib.InputBytes,
			"zlibMaxOutputLength":    options.Zlib.OutputBytes,
			"zlibOperationTimeoutMs": options.Zlib.TimeoutMs,
		},
	}
	addBindings(&config, d.Function)
	reg.bindWorkflows(&config, v.grants.workflows)
	v.Program = reg.pool.NewProgram(config)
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
	state := workerpool.State{MinIsolates: min(v.PoolSize.Min, v.isolates), MaxIsolates: v.isolates}
	if v.Program != nil {
		state = v.Program.State()
	} else if last := v.lastError.Load(); last != nil {
		state.LastError = *last
	}
	state.LastError = v.Recorder.HideIn(state.LastError)
	return state
}

// noteError sets the LastError of the version's State.
func (v *Version) noteError(err error) {
	if v.Program != nil {
		v.Program.NoteError(err)
	} else {
		v.lastError.Store(&err)
	}
}
