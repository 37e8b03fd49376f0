package gateway

import (
	"cmp"
	"net/http"
	"runtime"
	"time"
)

// functionInfo describes a function in the admin API.
type functionInfo struct {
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
	WorkersLost    int64            `json:"workers_lost"`
	LimitsExceeded map[string]int64 `json:"limits_exceeded,omitempty"`
}

func (v *version) info() functionInfo {
	s, m, pool := v.state(), &v.function.metrics, v.config.Settings.Pool
	stats, limits := m.snapshot()
	info := functionInfo{
		Name: v.name, Status: "running", CreatedAt: v.created.UTC(), UpdatedAt: v.updated.UTC(),
		BundleFormat: "eszip", PackageV8Version: v.gateway.options.V8Version, RuntimeV8Version: v.gateway.options.V8Version, SnapshotCompatible: true,
		Metrics: functionMetrics{
			Requests: m.requests(), Active: m.active.Load(), Errors: m.errors(), CPUTimeMs: stats.CPUTime.Milliseconds(),
			ColdStarts: stats.ColdStarts, ColdStartMs: milliseconds(stats.ColdStartTime / time.Duration(max(stats.ColdStarts, 1))),
			RequestMs: milliseconds(time.Duration(m.duration.Load() / max(m.requests(), 1))),
			HeapBytes: s.stats.HeapBytes, PeakHeapBytes: stats.PeakHeapBytes, WorkersLost: m.workersLost.Load(), LimitsExceeded: limits,
		},
	}
	info.Pool.Min, info.Pool.Max, info.Pool.Current = pool.Min, pool.Max, s.stats.Isolates
	if v.loaded != nil {
		info.BundleFormat, info.StoredBytes = v.loaded.Format, v.loaded.ESZIPBytes
		info.PackageV8Version = cmp.Or(v.loaded.V8Version, info.PackageV8Version)
	}
	switch {
	case v.broken != nil:
		info.Status, s.lastError = "error", v.broken
	case s.instance != nil && !isClosed(s.instance.ready):
		info.Status = "loading"
	case s.instance == nil && s.failing:
		info.Status = "error"
	}
	if s.lastError != nil {
		info.LastError = new(s.lastError.Error())
	}
	return info
}

func (g *Gateway) getManifest(r *http.Request) (any, error) {
	return g.with(r, func(v *version) (any, error) {
		if v.loaded == nil || v.loaded.Manifest == nil {
			return nil, failf(404, "manifest not configured for function")
		}
		m := v.loaded.Manifest
		var profile any
		if m.SelectedProfile != "" {
			profile = m.SelectedProfile
		}
		return map[string]any{
			"manifestVersion": m.Version, "name": m.Name, "entrypoint": m.Entrypoint, "selectedProfile": profile,
			"envAllow": append([]string{}, m.Env.Allow...), "envSecretRefs": append([]string{}, m.Env.SecretRefs...),
			"networkAllow": m.Network.Allow, "resources": m.Resources, "auth": m.Auth, "observability": m.Observability,
		}, nil
	})
}

func (g *Gateway) getMetrics(*http.Request) (any, error) {
	var totals struct {
		Count       int              `json:"function_count"`
		Requests    int64            `json:"total_requests"`
		Errors      int64            `json:"total_errors"`
		ColdStarts  int              `json:"total_cold_starts"`
		Connections int64            `json:"active_connections"`
		Uptime      int64            `json:"uptime_seconds"`
		Memory      map[string]int64 `json:"memory"`
		Functions   []functionInfo   `json:"functions"`
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	totals.Memory = map[string]int64{"gateway_bytes": int64(memory.Sys - memory.HeapReleased), "gateway_heap_bytes": int64(memory.HeapAlloc), "isolate_heap_bytes": 0}
	totals.Connections, totals.Uptime, totals.Functions = g.connections.Load(), int64(time.Since(g.started).Seconds()), []functionInfo{}
	for _, v := range g.versions() {
		info := v.info()
		totals.Count++
		totals.Requests += info.Metrics.Requests
		totals.Errors += info.Metrics.Errors
		totals.ColdStarts += info.Metrics.ColdStarts
		totals.Memory["isolate_heap_bytes"] += info.Metrics.HeapBytes
		totals.Functions = append(totals.Functions, info)
	}
	return totals, nil
}
