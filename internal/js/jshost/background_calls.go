package jshost

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
)

// backgroundCalls counts the calls of services that a program makes outside any task.
type backgroundCalls struct {
	count atomic.Int64

	mu      sync.Mutex
	renewAt time.Time
}

// renew starts the count again.
func (b *backgroundCalls) renew() {
	if b.count.Load() != 0 { // every request comes here, and a read costs the other cores nothing
		b.count.Store(0)
	}
}

// current returns the count, which it renews if its period is over.
func (b *backgroundCalls) current(now time.Time) *atomic.Int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !now.Before(b.renewAt) {
		b.renew()
		b.renewAt = now.Add(jsproto.BackgroundPeriod)
	}
	return &b.count
}
