package admin

import (
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func (api *API) prometheusHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{api})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// collector reads the figures at each scrape, so that a request pays for no lookup of labels.
type collector struct{ *API }

// Describe sends nothing, which lets Collect describe each metric where it is read.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	versions := c.Functions.Versions()
	all := samples{out: out}
	all.gauge("functions", "Functions that are deployed.", float64(len(versions)))
	all.gauge("connections", "Open client connections.", float64(c.Connections()))
	_, refused := c.Front.Metrics.Snapshot()
	for _, limit := range []string{refusal.LimitConnections, refusal.LimitRate, refusal.LimitRequestBody} {
		const help = "Requests refused before they reached a function, by the limit that fired."
		all.with("limit", limit).counter("refused_total", help, float64(refused[limit]))
	}
	for _, v := range versions {
		collectFunction(all.with("function", v.Name), v)
	}
}

func collectFunction(s samples, v *deploy.Version) {
	m := &v.Recorder.Metrics
	for class := range m.ByClass {
		count := float64(m.ByClass[class].Load())
		status := fmt.Sprintf("%dxx", class+2)
		s.with("status", status).counter("requests_total", "Requests answered, by class of status.", count)
	}
	s.durations("request_duration_seconds", "Time from a request's head to the end of its response.", m)
	totals, limits := m.Snapshot()
	for limit, count := range limits {
		s.with("limit", limit).counter("limits_exceeded_total", "Requests that ran into a limit.", float64(count))
	}
	worker := v.State().Stats
	s.gauge("active_requests", "Requests in progress.", float64(m.Active.Load()))
	s.gauge("websockets", "Open WebSockets of clients.", float64(m.WebSockets.Load()))
	s.gauge("isolates", "Isolates in the pool.", float64(worker.Isolates))
	s.gauge("heap_bytes", "V8 heap in use, over the pool.", float64(worker.HeapBytes))
	s.counter("workers_lost_total", "Workers that aborted, hung or were killed.", float64(m.WorkersLost.Load()))
	s.counter("cpu_seconds_total", "CPU time of JavaScript.", totals.CPUTime.Seconds())
	s.counter("cold_starts_total", "Isolates started.", float64(totals.ColdStarts))
}

// samples sends metrics that share their labels.
type samples struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s samples) with(label, value string) samples {
	labels := prometheus.Labels{label: value}
	maps.Copy(labels, s.labels)
	return samples{s.out, labels}
}

func (s samples) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("nativesandbox_"+name, help, nil, s.labels)
}

func (s samples) gauge(name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.GaugeValue, value)
}

func (s samples) counter(name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.CounterValue, value)
}

func (s samples) durations(name, help string, m *telemetry.Metrics) {
	var count uint64
	buckets := map[float64]uint64{}
	for i := range m.ByDuration {
		count += uint64(m.ByDuration[i].Load())
		if i < len(telemetry.DurationBounds) {
			buckets[telemetry.DurationBounds[i].Seconds()] = count
		}
	}
	sum := time.Duration(m.Duration.Load()).Seconds()
	s.out <- prometheus.MustNewConstHistogram(s.describe(name, help), count, sum, buckets)
}
