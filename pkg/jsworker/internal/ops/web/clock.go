package web

import (
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

// A finer clock would make it easier to time the processor's caches.
const clockResolution = 100 * time.Microsecond

func init() {
	op.Register("clock.now", func(c *op.Call) (any, error) {
		return float64(time.Since(c.Realm.Started).Truncate(clockResolution).Microseconds()) / 1000, nil
	})
	op.Register("clock.origin", func(c *op.Call) (any, error) {
		return float64(c.Realm.Started.Truncate(clockResolution).UnixMicro()) / 1000, nil
	})
}
