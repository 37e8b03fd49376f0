package gateway

import "testing"

func TestPrometheusGetsEachMetricWithItsTypeAndLabels(t *testing.T) {
	r := newRig(t, func(o *Options) { o.MaxResponseBody = 1 })
	r.serve("f", says("too long"))
	r.get("/f").has(500)
	scrape := r.send("GET", r.admin.URL+"/metrics", nil, "X-API-Key", testKey)
	for _, m := range []struct{ name, kind, sample string }{
		{"functions", "gauge", " 1\n"},
		{"connections", "gauge", " 1\n"},
		{"refused_total", "counter", `{limit="rate"} 0`},
		{"requests_total", "counter", `{function="f",status="2xx"} 0`},
		{"request_duration_seconds", "histogram", `_bucket{function="f",le="30"} 1`},
		{"request_duration_seconds", "histogram", `_bucket{function="f",le="0.001"} `},
		{"request_duration_seconds", "histogram", `_count{function="f"} 1`},
		{"request_duration_seconds", "histogram", `_sum{function="f"} `},
		{"limits_exceeded_total", "counter", `{function="f",limit="response-body"} 1`},
		{"active_requests", "gauge", `{function="f"} 0`},
		{"isolates", "gauge", `{function="f"} 1`},
		{"heap_bytes", "gauge", `{function="f"} `},
		{"workers_lost_total", "counter", `{function="f"} 0`},
		{"cpu_seconds_total", "counter", `{function="f"} `},
		{"cold_starts_total", "counter", `{function="f"} 1`},
	} {
		name := "nativesandbox_" + m.name
		scrape.has(200, "# TYPE "+name+" "+m.kind+"\n", "\n"+name+m.sample)
	}
}
