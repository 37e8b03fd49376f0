package records

import (
	"cmp"
	"errors"
	"net/netip"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// MaxSize bounds each size in the settings.
const MaxSize = 1 << 50

const (
	maxNameLength = 63
	minMemory     = 6 << 20
	minCPUs       = 0.01 // the kernel's shortest quota
	maxCPUs       = 8192
	maxPids       = 1 << 22 // the kernel's
	maxEnvBytes   = 1 << 20
)

// Check refuses settings that no sandbox can be built from.
func (s Settings) Check() error {
	if s.Image.Digest == "" || s.ShmBytes < 0 || s.DiskBytes < 0 {
		return errors.New("its image or a size is missing")
	}
	if s.ShmBytes > s.MemoryBytes {
		return errkind.Errorf(errkind.ErrInvalid, "shm size %v is over the memory limit %v, which /dev/shm counts "+
			"towards; raise the memory", units.Bytes(s.ShmBytes), units.Bytes(s.MemoryBytes))
	}
	return cmp.Or(CheckLimits(s.MemoryBytes, s.CPUs, s.Pids), CheckNetwork(s.Network),
		CheckCapabilities(s.CapAdd, s.CapDrop),
		CheckRanges(s.AllowPrivateNet), CheckEnv(s.Env), CheckLabels(s.Labels),
		s.CheckEgress(), CheckPorts(s.Publish))
}

// CheckName refuses a name that is not safe as that of a folder.
func CheckName(name string) error { return checkName("sandbox", name) }

// CheckSnapshotName is CheckName for a snapshot.
func CheckSnapshotName(name string) error { return checkName("snapshot", name) }

func checkName(ofWhat, name string) error {
	valid := name != "" && len(name) <= maxNameLength
	for i, c := range name {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		valid = valid && (alphanumeric || i > 0 && strings.ContainsRune("_.-", c))
	}
	if !valid {
		return errkind.Errorf(errkind.ErrInvalid, "invalid %s name %.80q; use 1 to %d letters, digits, '_', "+
			"'.' and '-', starting with a letter or digit", ofWhat, name, maxNameLength)
	}
	return nil
}

// CheckLimits refuses a limit that is out of range.
func CheckLimits(memory int64, cpus float64, pids int) error {
	switch {
	case memory < minMemory || memory > MaxSize:
		return errkind.Errorf(errkind.ErrInvalid, "memory %v is out of range; use %v to %v",
			units.Bytes(memory), units.Bytes(minMemory), units.Bytes(MaxSize))
	case !(cpus >= minCPUs && cpus <= maxCPUs):
		return errkind.Errorf(errkind.ErrInvalid, "cpus %v is out of range; use %v to %v", cpus, minCPUs, maxCPUs)
	case pids < 1 || pids > maxPids:
		return errkind.Errorf(errkind.ErrInvalid, "pids %d is out of range; use 1 to %d", pids, maxPids)
	}
	return nil
}

// CheckNetwork refuses an unknown network.
func CheckNetwork(network string) error {
	if network != NetworkBridge && network != NetworkNone {
		return errkind.Errorf(errkind.ErrInvalid, "unknown network %.80q; use %s or %s",
			network, NetworkBridge, NetworkNone)
	}
	return nil
}

// CheckRanges refuses a list of private ranges that is malformed or too long.
func CheckRanges(ranges []netip.Prefix) error {
	const maxRanges = 256
	if len(ranges) > maxRanges {
		return errkind.Errorf(errkind.ErrInvalid,
			"%d private ranges are over the limit of %d; name wider ones", len(ranges), maxRanges)
	}
	for _, prefix := range ranges {
		if !prefix.IsValid() {
			return errkind.Errorf(errkind.ErrInvalid, "a private range is not valid; write it like 10.1.0.0/16")
		}
	}
	return nil
}

// CheckEnv refuses malformed variables, and too many. It never quotes a value, which may be a secret.
func CheckEnv(env []string) error {
	size := 0
	for _, variable := range env {
		name, _, hasValue := strings.Cut(variable, "=")
		if name == "" || !hasValue || strings.ContainsRune(variable, 0) {
			return errkind.Errorf(errkind.ErrInvalid, "invalid variable %.80q; write KEY=VALUE, with no NUL", name)
		}
		size += len(variable)
		if size > maxEnvBytes {
			return errkind.Errorf(errkind.ErrInvalid, "the environment is over %v; pass large values in files",
				units.Bytes(maxEnvBytes))
		}
	}
	return nil
}
