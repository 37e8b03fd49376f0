package workerpool

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

func TestAFloodOfCallsIsSpreadOutAndNoneIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int64
		count := func(context.Context, *jshost.Call) error {
			started.Add(1)
			return nil
		}
		services := paced(map[string]jshost.Service{"fetch": count, "net": count})
		const flood = 1000
		var calls sync.WaitGroup
		for range flood / 2 {
			for _, service := range services {
				calls.Go(func() { _ = service(t.Context(), nil) })
			}
		}
		synctest.Wait()
		if started.Load() != callBurst {
			t.Errorf("%d calls started at once", started.Load())
		}
		began := time.Now()
		calls.Wait()
		want := (flood - callBurst) * time.Second / time.Duration(callsPerCoreSecond*runtime.GOMAXPROCS(0))
		took := time.Since(began)
		if started.Load() != flood || (took-want).Abs() > time.Millisecond {
			t.Errorf("%d calls started in %v, want %d in %v", started.Load(), took, flood, want)
		}
	})
}
