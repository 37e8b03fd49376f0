package gateway

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

var durationBounds = [...]time.Duration{
	time.Millisecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond, time.Second, 5 * time.Second, 30 * time.Second,
}

// statusClientLeft is nginx's status for a request whose client did not wait.
const statusClientLeft = 499

// metrics are a function's figures, over all of its versions and workers.
type metrics struct {
	active      atomic.Int64
	byClass     [4]atomic.Int64 // 2xx to 5xx
	byDuration  [len(durationBounds) + 1]atomic.Int64
	duration    atomic.Int64
	workersLost atomic.Int64

	mu     sync.Mutex
	limits map[string]int64
	stats  jsproto.Stats // but for Isolates and HeapBytes, which are an instance's
}

func (m *metrics) observe(status int, duration time.Duration) {
	bucket := 0
	for bucket < len(durationBounds) && duration > durationBounds[bucket] {
		bucket++
	}
	m.byClass[status/100-2].Add(1)
	m.byDuration[bucket].Add(1)
	m.duration.Add(int64(duration))
}

func (m *metrics) requests() (total int64) {
	for i := range m.byClass {
		total += m.byClass[i].Load()
	}
	return total
}

func (m *metrics) errors() int64 { return m.byClass[len(m.byClass)-1].Load() }

func (m *metrics) countLimit(limit string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.limits == nil {
		m.limits = map[string]int64{}
	}
	m.limits[limit]++
}

// addStats counts what an instance has done between two of its reports.
func (m *metrics) addStats(before, after *jsproto.Stats) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stats.CPUTime += max(after.CPUTime-before.CPUTime, 0)
	m.stats.ColdStarts += max(after.ColdStarts-before.ColdStarts, 0)
	m.stats.ColdStartTime += max(after.ColdStartTime-before.ColdStartTime, 0)
	m.stats.PeakHeapBytes = max(m.stats.PeakHeapBytes, after.PeakHeapBytes)
}

func (m *metrics) snapshot() (jsproto.Stats, map[string]int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stats, maps.Clone(m.limits)
}
