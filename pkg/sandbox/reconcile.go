package sandbox

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// request is a normalized Spec, with its image or its snapshot resolved if it names one.
type request struct {
	Spec
	reach    reach
	image    rootfs.Image
	snapshot *rootfs.Snapshot
	parent   *records.Settings // of the sandbox that this is a fork of
}

type decision struct {
	action   Action
	reason   string
	settings records.Settings // to build from, or in force if reused
}

// reconcile is the meet-or-exceed rule. It is a pure function; existing is nil if nothing has the name.
func reconcile(existing *records.Settings, state State, want request) decision {
	if want.parent != nil && existing == nil {
		return decision{Created, "asked for a fork", forkSettings(want)}
	}
	if want.parent != nil {
		return decision{Rebuilt, "asked to replace it with a fork", forkSettings(want)}
	}
	if existing == nil {
		return decision{Created, "no sandbox had this name", newSettings(want)}
	}
	if want.Replace {
		// An offline sandbox is never connected unasked.
		want.Network = cmp.Or(want.Network, Network(existing.Network))
		return decision{Rebuilt, "asked to replace it", keepClosed(newSettings(want), *existing, want.reach)}
	}
	merged := merge(*existing, want)
	changes := differences(*existing, merged)
	switch state {
	case StateDead:
		changes = append(changes, "it was dead")
	case StateExpired:
		changes = append(changes, "it was past its lifetime")
	}
	if len(changes) > 0 {
		return decision{Rebuilt, strings.Join(changes, ", "), merged}
	}
	return decision{Reused, "it meets or exceeds what was asked", *existing}
}

// newSettings gives the defaults to whatever was not asked for.
func newSettings(want request) records.Settings {
	return merge(records.Settings{
		MemoryBytes: cmp.Or(want.Memory.Bytes(), defaultMemory),
		CPUs:        cmp.Or(want.CPUs, defaultCPUs),
		Pids:        cmp.Or(want.Pids, defaultPids),
		ShmBytes:    want.ShmSize.Bytes(),
		Network:     records.NetworkBridge,
		Image:       records.Image{Ref: rootfs.Host, Digest: rootfs.Host},
	}, want)
}

// merge keeps the larger of each limit, the shorter of each lifetime, and whatever was not asked for.
func merge(s records.Settings, want request) records.Settings {
	if s.ShmBytes == 0 && want.ShmSize.Bytes() <= s.ShmSize() {
		want.ShmSize = units.Size{} // the default already meets it
	}
	s.MemoryBytes = max(s.MemoryBytes, want.Memory.Bytes())
	s.CPUs = max(s.CPUs, want.CPUs)
	s.Pids = max(s.Pids, want.Pids)
	s.ShmBytes = max(s.ShmBytes, want.ShmSize.Bytes())
	s.DiskBytes = max(s.DiskBytes, want.Disk.Bytes())
	s.IdleTimeout = shorter(s.IdleTimeout, want.IdleTimeout)
	s.MaxLifetime = shorter(s.MaxLifetime, want.MaxLifetime)
	s.Network = cmp.Or(string(want.Network), s.Network)
	s.Image, s.From = mergeFiles(s, want)
	if want.Env != nil {
		s.Env = want.Env
	}
	if len(want.AddEnv) > 0 {
		s.Env = mergeEnv(s.Env, want.AddEnv)
	}
	s.Labels = mergeLabels(s.Labels, want.Labels)
	if want.AllowPrivateNet != nil {
		s.AllowPrivateNet = want.AllowPrivateNet
	}
	if want.Mounts != nil {
		s.Mounts = storedMounts(want.Mounts)
	}
	if want.ReadOnly != nil {
		s.ReadOnly = *want.ReadOnly
	}
	s.NoWorkspace = s.NoWorkspace || want.noWorkspace
	if want.CapAdd != nil {
		s.CapAdd = want.CapAdd
	}
	if want.CapDrop != nil {
		s.CapDrop = want.CapDrop
	}
	return want.reach.layOver(s)
}

// mergeFiles says what a sandbox's files lie on. On another image, they no longer lie on its snapshot.
func mergeFiles(s records.Settings, want request) (records.Image, records.Origin) {
	switch {
	case want.snapshot != nil:
		return records.Image(want.snapshot.Image), records.Origin{Snapshot: want.snapshot.Name, ID: want.snapshot.ID}
	case want.image.Digest == "":
		return s.Image, s.From
	case want.image.Digest == s.Image.Digest:
		return records.Image(want.image), s.From
	}
	return records.Image(want.image), records.Origin{}
}

// shorter takes 0 to be for ever.
func shorter(a, b time.Duration) time.Duration { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func differences(before, after records.Settings) (changes []string) {
	note := func(what string, from, to any) {
		if from != to {
			changes = append(changes, fmt.Sprintf("%s %v -> %v", what, orNone(from), orNone(to)))
		}
	}
	note("memory", units.Bytes(before.MemoryBytes), units.Bytes(after.MemoryBytes))
	note("cpus", before.CPUs, after.CPUs)
	note("pids", before.Pids, after.Pids)
	if before.ShmBytes != after.ShmBytes {
		note("shm size", units.Bytes(before.ShmSize()), units.Bytes(after.ShmSize()))
	}
	note("disk", units.Bytes(before.DiskBytes), units.Bytes(after.DiskBytes))
	note("idle timeout", before.IdleTimeout, after.IdleTimeout)
	note("max lifetime", before.MaxLifetime, after.MaxLifetime)
	note("network", before.Network, after.Network)
	note("read-only", before.ReadOnly, after.ReadOnly)
	if after.From.ID != "" && after.From.ID != before.From.ID {
		changes = append(changes, "another snapshot")
	} else if before.Image.Digest != after.Image.Digest {
		changes = append(changes, "another image")
	}
	if !slices.Equal(before.Env, after.Env) {
		changes = append(changes, "another env")
	}
	if !slices.Equal(before.AllowPrivateNet, after.AllowPrivateNet) {
		changes = append(changes, "other private ranges")
	}
	changes = append(changes, reachDifferences(before, after)...)
	if !slices.Equal(before.Mounts, after.Mounts) {
		changes = append(changes, "other mounts")
	}
	if !samePrivileges(before, after) {
		changes = append(changes, "other capabilities")
	}
	return changes
}

func orNone(value any) any {
	if value == time.Duration(0) || value == (units.Size{}) {
		return "none"
	}
	return value
}
