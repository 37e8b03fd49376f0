package admin

import (
	"cmp"
	"net/http"
	"runtime"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

// FunctionInfo describes a function in the admin API.
type FunctionInfo struct {
	Name    string          `json:"name"`
	Status  string          `json:"status"`
	Metrics functionMetrics `json:"metrics"`

	// A bundle always runs from its ESZIP, so no snapshot is ever stale.
	BundleFormat       string `json:"bundle_format"`
	PackageV8Version   string `json:"package_v8_version"`
	RuntimeV8Version   string `json:"runtime_v8_version"`
	SnapshotCompatible bool   `json:"snapshot_compatible_with_runtime"`
	SnapshotIsStale    bool   `json:"requires_snapshot_regeneration"`
	StoredBytes        int    `json:"stored_eszip_size_bytes"`
	CanRegenerate      bool   `json:"can_regenerate_snapshot_from_stored_eszip"`

	Pool struct {
		Min     int `json:"min"`
		Max     int `json:"max"`
		Current int `json:"current"`
	} `json:"pool"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
	LastError *string   `json:"last_error"`
	Version   *int      `json:"version"` // nil for a PATH
}

type functionMetrics struct {
	Requests       int64            `json:"total_requests"`
	Active         int64            `json:"active_requests"`
	Errors         int64            `json:"total_errors"`
	CPUTimeMs      int64            `json:"total_cpu_time_ms"`
	ColdStarts     int              `json:"cold_starts"`
	ColdStartMs    float64          `json:"avg_cold_start_ms"`
	RequestMs      float64          `json:"avg_warm_request_ms"`
	HeapBytes      int64            `json:"current_heap_used_bytes"`
	PeakHeapBytes  int64            `json:"peak_heap_used_bytes"`
	WebSockets     int64            `json:"open_websockets"`
	WorkersLost    int64            `json:"workers_lost"`
	LimitsExceeded map[string]int64 `json:"limits_exceeded,omitempty"`
}

func (api *API) info(v *deploy.Version) FunctionInfo {
	state := v.State()
	info := FunctionInfo{
		Name:               v.Name,
		Status:             "running",
		Metrics:            metricsOf(&v.Recorder.Metrics, state),
		BundleFormat:       "eszip",
		PackageV8Version:   api.V8Version,
		RuntimeV8Version:   api.V8Version,
		SnapshotCompatible: true,
		CreatedAt:          v.Created.UTC(),
		UpdatedAt:          v.Updated.UTC(),
	}
	info.Pool.Min = state.MinIsolates
	info.Pool.Max = state.MaxIsolates
	info.Pool.Current = state.Stats.Isolates
	if stored := v.Stored; stored != nil {
		info.Version = &stored.Number
		info.BundleFormat = stored.BundleFormat
		info.StoredBytes = stored.ESZIPBytes
		info.PackageV8Version = cmp.Or(stored.V8Version, api.V8Version)
	} else if f := v.Function; f != nil {
		info.BundleFormat = f.Format
		info.StoredBytes = f.ESZIPBytes
		info.PackageV8Version = cmp.Or(f.V8Version, api.V8Version)
	}
	switch {
	case state.Loading:
		info.Status = "loading"
	case state.Failing:
		info.Status = "error"
	}
	if state.LastError != nil {
		info.LastError = new(state.LastError.Error())
	}
	return info
}

func (api *API) infos() []FunctionInfo {
	infos := []FunctionInfo{}
	for _, v := range api.Functions.Versions() {
		infos = append(infos, api.info(v))
	}
	return infos
}

func metricsOf(m *telemetry.Metrics, state workerpool.State) functionMetrics {
	stats, limits := m.Snapshot()
	requests := m.Requests()
	return functionMetrics{
		Requests:       requests,
		Active:         m.Active.Load(),
		Errors:         m.Errors(),
		CPUTimeMs:      stats.CPUTime.Milliseconds(),
		ColdStarts:     stats.ColdStarts,
		ColdStartMs:    telemetry.Milliseconds(stats.ColdStartTime / time.Duration(max(stats.ColdStarts, 1))),
		RequestMs:      telemetry.Milliseconds(time.Duration(m.Duration.Load() / max(requests, 1))),
		HeapBytes:      state.Stats.HeapBytes,
		PeakHeapBytes:  stats.PeakHeapBytes,
		WebSockets:     m.WebSockets.Load(),
		WorkersLost:    m.WorkersLost.Load(),
		LimitsExceeded: limits,
	}
}

func getManifest(v *deploy.Version) (any, error) {
	if v.Manifest == nil {
		return nil, fail(404, "manifest not configured for function")
	}
	m := v.Manifest
	var profile any
	if m.SelectedProfile != "" {
		profile = m.SelectedProfile
	}
	return map[string]any{
		"manifestVersion": m.Version,
		"name":            m.Name,
		"entrypoint":      m.Entrypoint,
		"selectedProfile": profile,
		"envAllow":        append([]string{}, m.Env.Allow...),
		"envSecretRefs":   append([]string{}, m.Env.SecretRefs...),
		"networkAllow":    m.Network.Allow,
		"resources":       m.Resources,
		"auth":            m.Auth,
		"observability":   m.Observability,
	}, nil
}

// gatewayMetrics are the figures of the whole gateway.
type gatewayMetrics struct {
	Count       int              `json:"function_count"`
	Requests    int64            `json:"total_requests"`
	Errors      int64            `json:"total_errors"`
	ColdStarts  int              `json:"total_cold_starts"`
	Connections int64            `json:"active_connections"`
	Uptime      int64            `json:"uptime_seconds"`
	Memory      map[string]int64 `json:"memory"`
	Functions   []FunctionInfo   `json:"functions"`
}

func (api *API) getMetrics(*http.Request) (any, error) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	totals := gatewayMetrics{
		Connections: api.Connections(),
		Uptime:      int64(time.Since(api.Started).Seconds()),
		Functions:   api.infos(),
		Memory: map[string]int64{
			"gateway_bytes":      int64(memory.Sys - memory.HeapReleased),
			"gateway_heap_bytes": int64(memory.HeapAlloc),
			"isolate_heap_bytes": 0,
		},
	}
	for _, info := range totals.Functions {
		totals.Count++
		totals.Requests += info.Metrics.Requests
		totals.Errors += info.Metrics.Errors
		totals.ColdStarts += info.Metrics.ColdStarts
		totals.Memory["isolate_heap_bytes"] += info.Metrics.HeapBytes
	}
	return totals, nil
}
