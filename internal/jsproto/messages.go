package jsproto

import "fmt"

// Exceeded says which limit fired and how to raise it.
func (l Limits) Exceeded(code string) string {
	switch code {
	case CodeTimeout:
		return fmt.Sprintf("the wall-clock limit of %d ms was exceeded; raise it with --wall-clock-timeout-ms", l.WallClock.Milliseconds())
	case CodeCPULimit:
		return fmt.Sprintf("the CPU time limit of %d ms was exceeded; raise it with --cpu-time-limit-ms", l.CPUTime.Milliseconds())
	case CodeHeapLimit:
		if l.HeapMiB == 0 {
			return "V8's own heap limit was exceeded"
		}
		return fmt.Sprintf("the heap limit of %d MiB was exceeded; raise it with --max-heap-mib", l.HeapMiB)
	default:
		return "interrupted, because other code in the same isolate exceeded a limit"
	}
}
