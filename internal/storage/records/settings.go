package records

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// Settings are what a build is made from. A new one needs a rule in Check, and in the reconciler of pkg/sandbox.
type Settings struct {
	MemoryBytes     int64          `json:"memoryBytes"`
	CPUs            float64        `json:"cpus"`
	Pids            int            `json:"pids"`
	ShmBytes        int64          `json:"shmBytes,omitempty"`  // 0 follows the memory
	DiskBytes       int64          `json:"diskBytes,omitempty"` // 0 is no cap
	Network         string         `json:"network"`
	AllowPrivateNet []netip.Prefix `json:"allowPrivateNet,omitempty"`
	Image           Image          `json:"image"`
	From            Origin         `json:"from,omitzero"`
	Env             []string       `json:"env,omitempty"`
	Mounts          []Mount        `json:"mounts,omitempty"`
	ReadOnly        bool           `json:"readOnly,omitempty"`
	CapAdd          []string       `json:"capAdd,omitempty"`
	CapDrop         []string       `json:"capDrop,omitempty"`
	IdleTimeout     time.Duration  `json:"idleTimeoutNs,omitempty"`
	MaxLifetime     time.Duration  `json:"maxLifetimeNs,omitempty"`

	AllowHosts []string       `json:"allowHosts,omitzero"` // nil is every host, and an empty list none
	DenyNet    []netip.Prefix `json:"denyNet,omitempty"`
	Secrets    []Secret       `json:"secrets,omitempty"`
	Trust      Trust          `json:"trust,omitzero"`
	Publish    []Port         `json:"publish,omitempty"`

	Labels map[string]string `json:"labels,omitempty"`

	// NoWorkspace is for a worker's sandbox, which is also ReadOnly and has no mounts.
	NoWorkspace bool `json:"noWorkspace,omitempty"`
}

// The networks that a sandbox can have.
const (
	NetworkBridge = "bridge"
	NetworkNone   = "none"
)

// Image is the stored form of a rootfs.Image.
type Image struct {
	Ref    string   `json:"ref"`
	Digest string   `json:"digest"`
	Env    []string `json:"env,omitempty"`

	User       string   `json:"user,omitempty"`
	WorkingDir string   `json:"workingDir,omitempty"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Cmd        []string `json:"cmd,omitempty"`
}

// Mount is the stored form of a sandbox.Mount.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly"`
}

const defaultShm = 64 << 20

// ShmSize returns the size of /dev/shm in bytes, whether or not one was asked for.
func (s Settings) ShmSize() int64 { return cmp.Or(s.ShmBytes, min(defaultShm, s.MemoryBytes/2)) }

// TmpBytes returns the size of the /tmp of a read-only sandbox.
func (s Settings) TmpBytes() int64 { return s.MemoryBytes / 2 }

// CanFillDisk reports whether nothing but the agent's guard bounds what the sandbox writes to the state folder's disk.
func (s Settings) CanFillDisk() bool {
	writesNothing := s.NoWorkspace && s.ReadOnly && !s.WritesToHost()
	return s.DiskBytes == 0 && !writesNothing
}

// WritesToHost reports whether any mount is writable.
func (s Settings) WritesToHost() bool {
	return slices.ContainsFunc(s.Mounts, func(mount Mount) bool { return !mount.ReadOnly })
}
