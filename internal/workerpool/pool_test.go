package workerpool

import (
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

func TestACgroupIsSizedFromHeapAndPoolUnderTheCeiling(t *testing.T) {
	var options Options
	limits := jsproto.DefaultLimits()
	options.WorkerMemory = units.Bytes(limits.WorkerBytes(3) + 1)
	for _, c := range []struct {
		heap, wanted, isolates int
		memory                 units.Size
	}{
		{128, 2, 2, units.Bytes(limits.WorkerBytes(2))}, {128, 10, 3, units.Bytes(limits.WorkerBytes(3))},
		{60000, 10, 1, options.WorkerMemory}, {0, 1, 1, options.WorkerMemory},
	} {
		limits.HeapMiB = c.heap
		shape, isolates := options.shapeFor(limits, c.wanted)
		if shape.Memory != c.memory || isolates != c.isolates {
			t.Errorf("%+v: got %s for %d isolates", c, shape.Memory, isolates)
		}
	}
}
