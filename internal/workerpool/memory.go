package workerpool

import (
	"fmt"
	"os"
	"strings"
)

// hostIsShortOfMemory reports whether the kernel counts less than MinFreeMiB as available.
func (pool *Pool) hostIsShortOfMemory() bool {
	if pool.options.MinFreeMiB == 0 {
		return false
	}
	info, _ := os.ReadFile("/proc/meminfo") // without it, the cgroups' limits still hold
	_, rest, _ := strings.Cut(string(info), "MemAvailable:")
	var kib int
	_, err := fmt.Sscan(rest, &kib)
	return err == nil && kib>>10 < pool.options.MinFreeMiB
}
