package e2b

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const metricPrefix = "nativesandbox_api_"

// metrics are the server's own, for Prometheus.
type metrics struct {
	handler   http.Handler
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
	// These are of the data plane.
	sandboxRequests prometheus.Counter
	activeRequests  prometheus.Gauge
}

func newMetrics(s *Server) *metrics {
	m := &metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: metricPrefix + "requests_total",
			Help: "Calls answered, by route and status.",
		}, []string{"route", "status"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: metricPrefix + "request_duration_seconds",
			Help: "Time from a call's head to the start of its answer.",
		}, []string{"route"}),
		sandboxRequests: prometheus.NewCounter(prometheus.CounterOpts{
			Name: metricPrefix + "sandbox_requests_total",
			Help: "Requests for a sandbox's commands, files and ports.",
		}),
		activeRequests: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: metricPrefix + "active_sandbox_requests",
			Help: "Those that are in progress, streams included.",
		}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.requests, m.durations, m.sandboxRequests, m.activeRequests, holdingsCollector{s},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	return m
}

func (m *metrics) observe(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(route).Observe(took.Seconds())
}

func (m *metrics) serve(c *call) (reply, error) {
	m.handler.ServeHTTP(c.writer, c.Request)
	return reply{}, nil
}

// holdingsCollector reads its figures at each scrape.
type holdingsCollector struct{ *Server }

// Describe sends nothing, which lets Collect describe each metric where it is read.
func (holdingsCollector) Describe(chan<- *prometheus.Desc) {}

func (s holdingsCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, labels prometheus.Labels, value int64) {
		description := prometheus.NewDesc(metricPrefix+name, help, nil, labels)
		out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value))
	}
	ctx := context.Background()
	gauge("max_sandboxes", "The most sandboxes of all tenants.", nil, int64(s.options.MaxSandboxes))
	gauge("max_memory_bytes", "The most that their memory limits add up to.", nil, s.options.MaxMemory.Bytes())
	if host, err := s.service.HostRoom(ctx, api.Operator()); err == nil {
		gauge("host_available_memory_bytes", "Memory that the host has free.", nil, host.AvailableMemoryBytes)
		gauge("host_free_disk_bytes", "Room in the state folder, less its reserve.", nil, host.FreeDiskBytes)
	}
	for tenant := range s.tenants.Quotas() {
		held, err := s.service.Holdings(ctx, s.principal(tenant))
		if err != nil {
			continue // a gap in the series says so
		}
		labels := prometheus.Labels{"tenant": tenant}
		gauge("sandboxes", "Sandboxes that a tenant has, paused ones included.", labels, int64(held.Sandboxes))
		gauge("memory_bytes", "The sum of their memory limits.", labels, held.MemoryBytes)
		gauge("disk_bytes", "What counts towards a tenant's ceiling on disk.", labels, held.DiskBytes)
	}
}
