package sandbox

import (
	"cmp"
	"maps"
	"math"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

const (
	defaultMemory = 512 << 20
	defaultCPUs   = 1
	defaultPids   = 512
	defaultShm    = 64 << 20

	maxNameLength = 63
	minMemory     = 6 << 20
	maxSize       = 1 << 50
	minCPUs       = 0.01 // the kernel's shortest quota
	maxCPUs       = 8192
	maxPids       = 1 << 22 // the kernel's
	maxEnvBytes   = 1 << 20
	minLifetime   = 100 * time.Millisecond
)

// grantable are the capabilities that a sandbox may keep, with their numbers.
var grantable = map[string]int{
	"CHOWN": unix.CAP_CHOWN, "DAC_OVERRIDE": unix.CAP_DAC_OVERRIDE, "FOWNER": unix.CAP_FOWNER,
	"FSETID": unix.CAP_FSETID, "SETGID": unix.CAP_SETGID, "SETUID": unix.CAP_SETUID,
}

func checkName(name string) error {
	valid := name != "" && len(name) <= maxNameLength
	for i, c := range name {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		valid = valid && (alphanumeric || i > 0 && strings.ContainsRune("_.-", c))
	}
	if !valid {
		return errorOf(ErrInvalid, "invalid sandbox name %.80q; use 1 to %d letters, digits, '_', '.' and '-', starting with a letter or digit", name, maxNameLength)
	}
	return nil
}

// normalize checks a Spec and gives each setting one spelling. What is unset stays unset.
func normalize(spec Spec) (Spec, error) {
	memory := cmp.Or(spec.Memory.Bytes(), defaultMemory)
	if err := cmp.Or(
		checkLimits(memory, cmp.Or(spec.CPUs, defaultCPUs), cmp.Or(spec.Pids, defaultPids)),
		checkNetwork(cmp.Or(spec.Network, NetworkBridge)),
		checkOptionalSize("shm size", spec.ShmSize), checkDisk(spec.Disk),
		checkLifetime("idle timeout", spec.IdleTimeout), checkLifetime("max lifetime", spec.MaxLifetime),
		checkStoredEnv(spec.Env), checkStoredEnv(spec.AddEnv), checkRanges(spec.AllowPrivateNet),
	); err != nil {
		return spec, err
	}
	// These are the kernel's own steps, so that what is read back is what was set.
	spec.Memory, spec.ShmSize = wholePages(spec.Memory), wholePages(spec.ShmSize)
	spec.CPUs = math.Round(spec.CPUs*1e5) / 1e5
	if spec.Env != nil {
		spec.Env = mergeEnv(spec.Env)
	}
	if spec.AllowPrivateNet != nil {
		spec.AllowPrivateNet = sortRanges(spec.AllowPrivateNet)
	}
	if spec.CapAdd != nil {
		names := make([]string, len(spec.CapAdd))
		for i, name := range spec.CapAdd {
			names[i] = strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "CAP_")
		}
		slices.Sort(names)
		spec.CapAdd = slices.Compact(names)
	}
	return spec, checkCapabilities(spec.CapAdd)
}

func wholePages(size units.Size) units.Size {
	page := int64(os.Getpagesize())
	return units.Bytes((size.Bytes() + page - 1) / page * page)
}

func checkLimits(memory int64, cpus float64, pids int) error {
	switch {
	case memory < minMemory || memory > maxSize:
		return errorOf(ErrInvalid, "memory %v is out of range; use %v to %v", units.Bytes(memory), units.Bytes(minMemory), units.Bytes(maxSize))
	case !(cpus >= minCPUs && cpus <= maxCPUs):
		return errorOf(ErrInvalid, "cpus %v is out of range; use %v to %v", cpus, minCPUs, maxCPUs)
	case pids < 1 || pids > maxPids:
		return errorOf(ErrInvalid, "pids %d is out of range; use 1 to %d", pids, maxPids)
	}
	return nil
}

func checkNetwork(network Network) error {
	if network != NetworkBridge && network != NetworkNone {
		return errorOf(ErrInvalid, "unknown network %.80q; use %s or %s", network, NetworkBridge, NetworkNone)
	}
	return nil
}

func checkOptionalSize(what string, size units.Size) error {
	if size.Bytes() < 0 || size.Bytes() > maxSize {
		return errorOf(ErrInvalid, "%s %v is out of range; use at most %v", what, size, units.Bytes(maxSize))
	}
	return nil
}

func checkLifetime(what string, duration time.Duration) error {
	if duration != 0 && duration < minLifetime {
		return errorOf(ErrInvalid, "%s %v is too short; use at least %v", what, duration, minLifetime)
	}
	return nil
}

func checkCapabilities(names []string) error {
	for _, name := range names {
		if _, ok := grantable[name]; !ok {
			return errorOf(ErrInvalid, "capability %.80q cannot be added; use any of %s", name, strings.Join(slices.Sorted(maps.Keys(grantable)), ", "))
		}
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

// checkStoredEnv is checkEnv for variables that go into the record, which holds only UTF-8.
func checkStoredEnv(env []string) error {
	if err := checkEnv(env); err != nil {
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

// checkEnv never quotes a value, which may be a secret.
func checkEnv(env []string) error {
	size := 0
	for _, variable := range env {
		name, _, hasValue := strings.Cut(variable, "=")
		if name == "" || !hasValue || strings.ContainsRune(variable, 0) {
			return errorOf(ErrInvalid, "invalid variable %.80q; write KEY=VALUE, with no NUL", name)
		}
		if size += len(variable); size > maxEnvBytes {
			return errorOf(ErrInvalid, "the environment is over %v; pass large values in files", units.Bytes(maxEnvBytes))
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
