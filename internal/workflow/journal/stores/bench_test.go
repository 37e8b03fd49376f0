package stores_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal/journaltest"
)

// BenchmarkAppend gives the median cost of one durable entry, in a short journal and in a long one. They take
// turns, because a disk's speed drifts. Run it with -benchtime 500x, so that the short one stays short.
func BenchmarkAppend(b *testing.B) {
	lengths := []int{10, 100_000}
	for _, kind := range journaltest.Kinds {
		b.Run(kind, func(b *testing.B) {
			var leases []journal.Lease
			for _, length := range lengths {
				lease := start(b, journaltest.Open(b, journaltest.Options(b, kind)), "a")
				for n := 0; n < length; n += 10 {
					must(b, lease.Append(b.Context(), numbered(n, 10)))
				}
				leases = append(leases, lease)
			}
			entry := numbered(0, 1)
			times := make([][]time.Duration, len(leases))
			for b.Loop() {
				for i, lease := range leases {
					began := time.Now()
					must(b, lease.Append(b.Context(), entry))
					times[i] = append(times[i], time.Since(began))
				}
			}
			for i, length := range lengths {
				slices.Sort(times[i])
				b.ReportMetric(float64(times[i][b.N/2].Microseconds()), fmt.Sprintf("µs-at-%d", length))
			}
		})
	}
}
