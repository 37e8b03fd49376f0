package gateway

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// exposition builds Prometheus's text format. Every label's value is a
// function's name or a word of ours, so none needs escaping.
type exposition struct {
	bytes.Buffer
	family string
}

func (e *exposition) begin(name, kind, help string) {
	e.family = "nativesandbox_" + name
	fmt.Fprintf(e, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", e.family, help, kind)
}

func (e *exposition) add(suffix string, value any, labels ...string) {
	e.WriteString(e.family + suffix)
	separator := "{"
	for pair := range slices.Chunk(labels, 2) {
		fmt.Fprintf(e, `%s%s="%s"`, separator, pair[0], pair[1])
		separator = ","
	}
	if len(labels) > 0 {
		e.WriteByte('}')
	}
	fmt.Fprintln(e, "", value)
}

func (g *Gateway) servePrometheus(w http.ResponseWriter, _ *http.Request) {
	var e exposition
	versions := g.versions()
	each := func(name, kind, help string, value func(*version, *metrics) any) {
		e.begin(name, kind, help)
		for _, v := range versions {
			e.add("", value(v, &v.function.metrics), "function", v.name)
		}
	}

	e.begin("functions", "gauge", "Functions that are deployed.")
	e.add("", len(versions))
	e.begin("connections", "gauge", "Open client connections.")
	e.add("", g.connections.Load())
	e.begin("refused_total", "counter", "Requests refused before they reached a function, by the limit that fired.")
	_, refused := g.front.metrics.snapshot()
	for _, limit := range []string{limitConnections, limitRate, limitRequestBody} {
		e.add("", refused[limit], "limit", limit)
	}

	e.begin("requests_total", "counter", "Requests answered, by class of status.")
	for _, v := range versions {
		for class := range v.function.metrics.byClass {
			e.add("", v.function.metrics.byClass[class].Load(), "function", v.name, "status", fmt.Sprintf("%dxx", class+2))
		}
	}
	e.begin("request_duration_seconds", "histogram", "Time from a request's head to the end of its response.")
	for _, v := range versions {
		addDurations(&e, v.name, &v.function.metrics)
	}
	e.begin("limits_exceeded_total", "counter", "Requests that ran into a limit.")
	for _, v := range versions {
		_, limits := v.function.metrics.snapshot()
		for _, limit := range slices.Sorted(maps.Keys(limits)) {
			e.add("", limits[limit], "function", v.name, "limit", limit)
		}
	}
	each("active_requests", "gauge", "Requests in progress.", func(_ *version, m *metrics) any { return m.active.Load() })
	each("isolates", "gauge", "Isolates in the pool.", func(v *version, _ *metrics) any { return v.state().stats.Isolates })
	each("heap_bytes", "gauge", "V8 heap in use, over the pool.", func(v *version, _ *metrics) any { return v.state().stats.HeapBytes })
	each("workers_lost_total", "counter", "Workers that aborted, hung or were killed.", func(_ *version, m *metrics) any { return m.workersLost.Load() })
	each("cpu_seconds_total", "counter", "CPU time of JavaScript.", func(_ *version, m *metrics) any {
		stats, _ := m.snapshot()
		return stats.CPUTime.Seconds()
	})
	each("cold_starts_total", "counter", "Isolates started.", func(_ *version, m *metrics) any {
		stats, _ := m.snapshot()
		return stats.ColdStarts
	})

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = e.WriteTo(w)
}

func addDurations(e *exposition, name string, m *metrics) {
	var count int64
	for i := range m.byDuration {
		bound := "+Inf"
		if i < len(durationBounds) {
			bound = fmt.Sprint(durationBounds[i].Seconds())
		}
		count += m.byDuration[i].Load()
		e.add("_bucket", count, "function", name, "le", bound)
	}
	e.add("_sum", float64(m.duration.Load())/1e9, "function", name)
	e.add("_count", count, "function", name)
}
