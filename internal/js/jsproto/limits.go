package jsproto

import (
	"errors"
	"fmt"
)

// The heap limits that V8 can work with.
const (
	minHeapMiB = 8
	maxHeapMiB = 64 << 10
)

// Check refuses limits that cannot be kept.
func (l Limits) Check() error {
	if l.HeapMiB != 0 && (l.HeapMiB < minHeapMiB || l.HeapMiB > maxHeapMiB) {
		return fmt.Errorf("a heap limit of %d MiB is out of range; use %d to %d", l.HeapMiB, minHeapMiB, maxHeapMiB)
	}
	if l.CPUTime < 0 || l.WallClock < 0 || l.VFSTotalBytes < 0 || l.VFSFileBytes < 0 {
		return errors.New("a limit cannot be negative")
	}
	return nil
}

// Exceeded says which limit fired and how to raise it.
func (l Limits) Exceeded(code string) string {
	switch code {
	case CodeTimeout:
		return fmt.Sprintf(
			"the wall-clock limit of %d ms was exceeded; raise it with --wall-clock-timeout-ms",
			l.WallClock.Milliseconds(),
		)
	case CodeCPULimit:
		return fmt.Sprintf(
			"the CPU time limit of %d ms was exceeded; raise it with --cpu-time-limit-ms",
			l.CPUTime.Milliseconds(),
		)
	case CodeHeapLimit:
		if l.HeapMiB == 0 {
			return "V8's own heap limit was exceeded"
		}
		return fmt.Sprintf("the heap limit of %d MiB was exceeded; raise it with --max-heap-mib", l.HeapMiB)
	default:
		return "interrupted, because other code in the same isolate exceeded a limit"
	}
}

// WorkerBytes is the memory of a worker with this many isolates at their limits. What V8 keeps
// outside its heap, such as Wasm memories, has no limit of its own and must fit in this too.
func (l Limits) WorkerBytes(isolates int) int64 {
	const worker, youngGeneration, besideTheHeap, unlimitedHeap = 96 << 20, 48 << 20, 48 << 20, 1 << 30
	heap := int64(l.HeapMiB) << 20
	if heap == 0 {
		heap = unlimitedHeap
	}
	isolate := 2*heap + min(heap*3/8, youngGeneration) + besideTheHeap + 2*l.VFSTotalBytes
	return worker + int64(max(isolates, 1))*isolate
}
