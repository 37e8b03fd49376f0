package gateway

import (
	"fmt"
	"os"
	"strings"
)

// hostIsShortOfMemory reports whether the kernel counts less than Pool.MinFreeMiB as available.
func (g *Gateway) hostIsShortOfMemory() bool {
	if g.options.Pool.MinFreeMiB == 0 {
		return false
	}
	info, _ := os.ReadFile("/proc/meminfo") // without it, the cgroups' limits still hold
	_, rest, _ := strings.Cut(string(info), "MemAvailable:")
	var kib int
	_, err := fmt.Sscan(rest, &kib)
	return err == nil && kib>>10 < g.options.Pool.MinFreeMiB
}
