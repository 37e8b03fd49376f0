package sandbox

import (
	"cmp"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/storage/disk"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const (
	defaultMemory = 512 << 20
	defaultCPUs   = 1
	defaultPids   = 512

	minLifetime = 100 * time.Millisecond
)

// normalize checks a Spec and gives each setting one spelling. What is unset stays unset.
func normalize(spec Spec) (Spec, error) {
	memory := cmp.Or(spec.Memory.Bytes(), defaultMemory)
	if err := cmp.Or(
		records.CheckLimits(memory, cmp.Or(spec.CPUs, defaultCPUs), cmp.Or(spec.Pids, defaultPids)),
		records.CheckNetwork(string(cmp.Or(spec.Network, NetworkBridge))),
		checkOptionalSize("shm size", spec.ShmSize), checkDisk(spec.Disk),
		checkLifetime("idle timeout", spec.IdleTimeout), checkLifetime("max lifetime", spec.MaxLifetime),
		checkStoredEnv(spec.Env), checkStoredEnv(spec.AddEnv), records.CheckRanges(spec.AllowPrivateNet),
		records.CheckLabels(spec.Labels),
	); err != nil {
		return spec, err
	}
	// These are the kernel's own steps, so that what is read back is what was set.
	spec.Memory = build.WholePages(spec.Memory)
	spec.ShmSize = build.WholePages(spec.ShmSize)
	spec.CPUs = math.Round(spec.CPUs*1e5) / 1e5
	if spec.Env != nil {
		spec.Env = mergeEnv(spec.Env)
	}
	if spec.AllowPrivateNet != nil {
		spec.AllowPrivateNet = sortRanges(spec.AllowPrivateNet)
	}
	err := normalizeCapabilities(&spec)
	return spec, err
}

func checkOptionalSize(what string, size units.Size) error {
	if size.Bytes() < 0 || size.Bytes() > records.MaxSize {
		return errorOf(ErrInvalid, "%s %v is out of range; use at most %v", what, size, units.Bytes(records.MaxSize))
	}
	return nil
}

func checkLifetime(what string, duration time.Duration) error {
	if duration != 0 && duration < minLifetime {
		return errorOf(ErrInvalid, "%s %v is too short; use at least %v", what, duration, minLifetime)
	}
	return nil
}

// sortRanges returns a copy that is equal for equal sets of ranges.
func sortRanges(ranges []netip.Prefix) []netip.Prefix {
	sorted := make([]netip.Prefix, len(ranges))
	for i, prefix := range ranges {
		sorted[i] = prefix.Masked()
	}
	slices.SortFunc(sorted, netip.Prefix.Compare)
	return slices.Compact(sorted)
}

// checkStoredEnv is records.CheckEnv for variables that go into the record, which holds only UTF-8.
func checkStoredEnv(env []string) error {
	if err := records.CheckEnv(env); err != nil {
		return err
	}
	for _, variable := range env {
		if !utf8.ValidString(variable) {
			name, _, _ := strings.Cut(variable, "=")
			return errorOf(ErrInvalid,
				"variable %.80q is not UTF-8, which a stored one must be; pass it to each command instead", name)
		}
	}
	return nil
}

// mergeEnv sorts variables by name. The last of each name wins.
func mergeEnv(layers ...[]string) []string {
	byName := map[string]string{}
	for _, variable := range slices.Concat(layers...) {
		name, _, _ := strings.Cut(variable, "=")
		byName[name] = variable
	}
	merged := make([]string, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		merged = append(merged, byName[name])
	}
	return merged
}

func checkDisk(size units.Size) error {
	bytes := size.Bytes()
	if bytes != 0 && (bytes < disk.MinBytes || bytes > disk.MaxBytes) {
		return errorOf(ErrInvalid, "disk size %v is out of range; use %v to %v", size, units.Bytes(disk.MinBytes),
			units.Bytes(disk.MaxBytes))
	}
	return nil
}
