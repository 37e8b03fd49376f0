package gateway

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
)

// inCgroup has the pool see a cgroup of 1 GiB, of which some MiB would be free with no worker.
func inCgroup(r *atomic.Pointer[rig], freeMiB *atomic.Int64) func(*Options) {
	return func(o *Options) {
		o.Pool.Measure = func() workerpool.Supplies {
			free := freeMiB.Load()
			if r := r.Load(); r != nil {
				free -= 16 * int64(len(r.liveWorkers()))
			}
			headroom := cgroup.Headroom{Memory: []cgroup.Supply{{Free: free << 20, Total: 1 << 30}}}
			return workerpool.Supplies{HostMemory: 1 << 40, Descriptors: 1 << 20, Headroom: headroom}
		}
	}
}

func TestFreeMemoryDecidesHowManyFunctionsStayWarm(t *testing.T) {
	t.Parallel()
	var measured atomic.Pointer[rig]
	var freeMiB atomic.Int64
	freeMiB.Store(1000)
	r := newRig(t, inCgroup(&measured, &freeMiB))
	measured.Store(r)
	for n := range 5 {
		r.serve(fmt.Sprint("f", n), paths(`count: () => ++state.count, holds: () => new ReadableStream()`))
	}
	r.dial("GET /f0/holds HTTP/1.1\r\nHost: a\r\n\r\n").head()
	for n := 1; n < 5; n++ {
		r.get(fmt.Sprintf("/f%d/count", n)).is(200, "1")
	}

	// Those that have been idle for longest go, and a busy one stays.
	freeMiB.Store(256 + 3*16)
	eventually(t, "three workers", func() bool { return len(r.liveWorkers()) == 3 })
	r.get("/f4/count").is(200, "2")
	r.get("/f1/count").is(200, "1")
	eventually(t, "the cold start to take a place", func() bool { return r.info("f3").Pool.Current == 0 })

	// With nothing left at all, a cold start is refused rather than have the kernel kill something.
	freeMiB.Store(16)
	r.get("/f2/count").is(503, `{"error":"capacity exhausted"}`)
	r.get("/f0/count").is(200, "1")
	freeMiB.Store(1000)
	r.get("/f2/count").is(200, "1")
}
