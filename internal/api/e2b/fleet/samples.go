package fleet

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	maxSamples = 180
	// sampleGap keeps a client that asks often from crowding out the history.
	sampleGap = time.Second
)

// Sample is what a sandbox used at one moment, in E2B's form. Sizes are in bytes.
type Sample struct {
	Time        time.Time `json:"timestamp"`
	UnixTime    int64     `json:"timestampUnix"`
	CPUCount    int       `json:"cpuCount"`
	CPUPercent  float64   `json:"cpuUsedPct"` // of its limit, since the sample before
	MemoryUsed  int64     `json:"memUsed"`
	MemoryTotal int64     `json:"memTotal"`
	MemoryCache int64     `json:"memCache"`
	DiskUsed    int64     `json:"diskUsed"`
	DiskTotal   int64     `json:"diskTotal"`

	cpuTimeMs int64
}

// Samples returns a sandbox's history, oldest first. If it runs, the last is of this moment.
func (f *Fleet) Samples(ctx context.Context, who api.Principal, id string) ([]Sample, error) {
	m, err := f.memberOf(who, id)
	if err != nil {
		return nil, err
	}
	_, err = f.measure(ctx, m)
	f.mu.Lock()
	defer f.mu.Unlock()
	return append([]Sample{}, m.samples...), err
}

// measure adds a sample, if the sandbox runs.
func (f *Fleet) measure(ctx context.Context, m *member) (sandbox.State, error) {
	record := f.recordOf(m)
	who := f.Principal(record.Tenant)
	all, err := f.Service.Stats(ctx, who, record.ID)
	if err != nil {
		return "", err
	}
	stats := all[0]
	if stats.State != sandbox.StateRunning {
		return stats.State, nil
	}
	disk, err := f.Service.DiskUse(ctx, who, record.target())
	if err != nil {
		return stats.State, err
	}
	now := templates.Now()
	sample := Sample{
		Time: now, UnixTime: now.Unix(), CPUCount: int(math.Ceil(stats.Limits.CPUs)), cpuTimeMs: stats.CPUTimeMs,
		MemoryUsed: stats.MemoryBytes, MemoryTotal: stats.Limits.MemoryBytes, MemoryCache: stats.CacheBytes,
		DiskUsed: disk.UsedBytes, DiskTotal: disk.TotalBytes,
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	m.addSample(sample, stats.Limits.CPUs)
	return stats.State, nil
}

// addSample needs the fleet's lock.
func (m *member) addSample(sample Sample, cpus float64) {
	last := len(m.samples) - 1
	if last >= 1 && m.samples[last].Time.Sub(m.samples[last-1].Time) < sampleGap {
		m.samples = m.samples[:last]
	}
	before := Sample{Time: m.record.StartedAt}
	if len(m.samples) > 0 {
		before = m.samples[len(m.samples)-1]
	}
	availableMs := float64(max(1, sample.Time.Sub(before.Time).Milliseconds())) * cpus
	percent := 100 * float64(sample.cpuTimeMs-before.cpuTimeMs) / availableMs
	sample.CPUPercent = math.Round(100*max(0, min(100, percent))) / 100
	m.samples = append(m.samples, sample)
	m.samples = slices.Delete(m.samples, 0, max(0, len(m.samples)-maxSamples))
}
