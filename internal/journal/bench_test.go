package journal_test

import (
	"fmt"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/journal/journaltest"
)

// BenchmarkAppend is the cost of one durable entry, in a short journal and in a long one.
// Run it with -benchtime 500x, so that the short one stays short.
func BenchmarkAppend(b *testing.B) {
	for _, kind := range journaltest.Kinds {
		for _, length := range []int{10, 100_000} {
			b.Run(fmt.Sprintf("%s/at=%d", kind, length), func(b *testing.B) {
				lease := start(b, journaltest.Open(b, journaltest.Options(b, kind)), "a")
				for n := 0; n < length; n += 10 {
					must(b, lease.Append(b.Context(), numbered(n, 10)))
				}
				entry := numbered(0, 1)
				for b.Loop() {
					must(b, lease.Append(b.Context(), entry))
				}
			})
		}
	}
}
