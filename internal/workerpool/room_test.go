package workerpool

import (
	"testing"

	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
)

func TestTheScarcestSupplyDecidesTheRoom(t *testing.T) {
	const mib, reserve, workers = 1 << 20, 256 << 20, 10
	memory := func(free, total int64) func(*Supplies) {
		return func(s *Supplies) { s.Memory = []cgroup.Supply{{Free: free * mib, Total: total * mib}} }
	}
	for name, c := range map[string]struct {
		adjust func(*Supplies)
		want   room
	}{
		"the host":         {func(s *Supplies) { s.HostMemory = 416 * mib }, room{10, 26}},
		"a cgroup's":       {memory(416, 4096), room{10, 26}},
		"a small cgroup's": {memory(160, 256), room{6, 10}},
		"a byte short":     {func(s *Supplies) { s.HostMemory = reserve - 1 }, room{-1, 15}},
		"threads":          {func(s *Supplies) { s.Pids = []cgroup.Supply{{Free: 200, Total: 1200}} }, room{-5, 10}},
		"descriptors":      {func(s *Supplies) { s.Descriptors = 1024 }, room{54, 118}},
	} {
		supplies := Supplies{HostMemory: 1 << 40, Descriptors: 1 << 20}
		c.adjust(&supplies)
		if got := supplies.roomFor(reserve, workers); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
