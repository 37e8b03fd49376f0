package telemetry

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// DurationBounds are the upper bounds of the buckets that requests are counted in.
var DurationBounds = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 5 * time.Second, 30 * time.Second,
}

// Metrics are a function's figures, over all of its versions and workers.
type Metrics struct {
	Active      atomic.Int64
	WebSockets  atomic.Int64    // that are open
	ByClass     [4]atomic.Int64 // 2xx, which has 101 too, to 5xx
	ByDuration  [len(DurationBounds) + 1]atomic.Int64
	Duration    atomic.Int64 // of all requests, in nanoseconds
	WorkersLost atomic.Int64

	mu     sync.Mutex
	limits map[string]int64
	stats  jsproto.Stats // but for Isolates and HeapBytes, which are a worker's
}

// Begin counts a request as active until End.
func (m *Metrics) Begin() { m.Active.Add(1) }

// End counts a request that has been answered.
func (m *Metrics) End(status int, duration time.Duration) {
	bucket := 0
	for bucket < len(DurationBounds) && duration > DurationBounds[bucket] {
		bucket++
	}
	m.Active.Add(-1)
	m.ByClass[max(status/100-2, 0)].Add(1)
	m.ByDuration[bucket].Add(1)
	m.Duration.Add(int64(duration))
}

// Requests returns how many have been answered.
func (m *Metrics) Requests() (total int64) {
	for i := range m.ByClass {
		total += m.ByClass[i].Load()
	}
	return total
}

// Errors returns how many requests were answered with a 5xx.
func (m *Metrics) Errors() int64 { return m.ByClass[len(m.ByClass)-1].Load() }

func (m *Metrics) countLimit(limit string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.limits == nil {
		m.limits = map[string]int64{}
	}
	m.limits[limit]++
}

// addStats counts what a worker has done between two of its reports.
func (m *Metrics) addStats(before, after *jsproto.Stats) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stats.CPUTime += max(after.CPUTime-before.CPUTime, 0)
	m.stats.ColdStarts += max(after.ColdStarts-before.ColdStarts, 0)
	m.stats.ColdStartTime += max(after.ColdStartTime-before.ColdStartTime, 0)
	m.stats.PeakHeapBytes = max(m.stats.PeakHeapBytes, after.PeakHeapBytes)
}

// Snapshot returns the workers' figures, and how often each limit has fired.
func (m *Metrics) Snapshot() (jsproto.Stats, map[string]int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stats, maps.Clone(m.limits)
}
