package sandbox

import (
	"io"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// Workspace is where a sandbox sees its workspace, and where commands start.
const Workspace = "/workspace"

// Network says what a sandbox can reach.
type Network string

const (
	// NetworkBridge reaches the public internet, but not the host, private networks or other sandboxes.
	NetworkBridge Network = "bridge"
	// NetworkNone has a loopback of its own and nothing else.
	NetworkNone Network = "none"
)

// Mount shows a host file or folder inside a sandbox.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"readOnly"`
}

// Spec asks for a sandbox. An unset field keeps what the sandbox has, or else takes its default.
// For a slice, unset means nil, and an empty one asks for none.
type Spec struct {
	// Name is 1 to 63 letters, digits, '_', '.' and '-', and starts with a letter or digit.
	Name string

	Memory units.Size // default 512 MiB, with no swap
	CPUs   float64    // default 1; 0.5 is half a core
	Pids   int        // processes and threads; default 512

	Network Network // default NetworkBridge
	// AllowPrivateNet lists the private ranges that NetworkBridge may reach. By default there are none.
	AllowPrivateNet []netip.Prefix
	// AllowHosts is all that NetworkBridge may reach, over TCP: names, *.domain, addresses and ranges, each with an
	// optional :port. An empty list closes all, and only AnyHost, the default, lifts it. It opens no private range.
	AllowHosts []string
	// DenyNet lists ranges that are refused whatever else allows them.
	DenyNet []netip.Prefix
	Secrets []Secret
	Publish []Port

	// From names a snapshot to start from, in place of Image. A sandbox that started from that one is reused as it is.
	From string
	// Image is a registry reference, "oci:PATH[:TAG]", "docker-archive:PATH",
	// "scratch" for an empty root, or "host", the default, for the host's /usr.
	Image    string
	Env      []string // KEY=VALUE, for every command
	AddEnv   []string // KEY=VALUE, laid over Env or, if that is unset, over the variables that the sandbox has
	Mounts   []Mount
	ShmSize  units.Size // of /dev/shm; default 64 MiB, or half of Memory if that is less
	Disk     units.Size // caps the overlay and the workspace together, and takes that space at once; default no cap
	ReadOnly *bool      // makes the root read-only, but for /workspace and /tmp

	// CapDrop takes capabilities from root, which has Docker's defaults less NET_RAW and MKNOD. "ALL" takes every
	// one, and sets no-new-privileges. Setting it also unsets what CapAdd was before.
	CapDrop []string
	// CapAdd gives back some or "ALL" of those. An empty one, with CapDrop unset, asks for no capability.
	CapAdd []string

	// IdleTimeout stops the sandbox once it has had no process for this long.
	// The next command or Create starts it again. By default it never stops.
	IdleTimeout time.Duration
	// MaxLifetime ends the sandbox this long after it was built, whatever runs
	// in it. Its files stay. By default it never ends.
	MaxLifetime time.Duration

	// Labels are for finding the sandbox. They are laid over those that it has, and never cause a rebuild.
	Labels map[string]string

	// Preparation is done on a sandbox whose name is new, before Create or Temporary returns it.
	Preparation *Preparation `json:"-"`

	// Replace discards a sandbox of this name, workspace included. One that was offline stays so unless Network is set.
	// It also keeps its AllowHosts and DenyNet, unless those are.
	Replace bool

	noWorkspace bool // for a worker
}

// Limits are the limits in force.
type Limits struct {
	MemoryBytes int64   `json:"memoryBytes"`
	CPUs        float64 `json:"cpus"`
	Pids        int     `json:"pids"`
	Network     Network `json:"network"`
	ShmBytes    int64   `json:"shmBytes"`
	DiskBytes   int64   `json:"diskBytes,omitempty"` // 0 means no cap
}

// Action is what Create did.
type Action string

// The actions of Create.
const (
	Created Action = "created"
	Reused  Action = "reused"
	Rebuilt Action = "rebuilt"
)

// State is what the kernel says of a sandbox at one moment.
type State string

// The states of a sandbox.
const (
	StateRunning State = "running"
	StatePaused  State = "paused"
	StateStopped State = "stopped" // by Stop or by idling; the next command or Create starts it
	StateExpired State = "expired" // past its MaxLifetime; Create rebuilds it
	StateDead    State = "dead"    // by a reboot or a killed agent; Create rebuilds it
	StateDamaged State = "damaged" // its record cannot be read; see Info.Problem
)

// Info describes a sandbox.
type Info struct {
	Name            string         `json:"name"`
	ID              string         `json:"id"` // new on each build
	State           State          `json:"state"`
	Problem         string         `json:"problem,omitempty"`
	Limits          Limits         `json:"limits"`
	Image           string         `json:"image"`
	ImageDigest     string         `json:"imageDigest"`
	From            string         `json:"from,omitempty"` // the snapshot that it started from
	Env             []string       `json:"env"`
	Mounts          []Mount        `json:"mounts"`
	AllowPrivateNet []netip.Prefix `json:"allowPrivateNet,omitempty"`
	ReadOnly        bool           `json:"readOnly"`
	CapAdd          []string       `json:"capAdd"`
	CapDrop         []string       `json:"capDrop"`
	IdleTimeoutMs   int64          `json:"idleTimeoutMs"` // 0 means never
	MaxLifetimeMs   int64          `json:"maxLifetimeMs"` // 0 means never
	CreatedAt       time.Time      `json:"createdAt"`
	Temporary       bool           `json:"temporary"`
	Workspace       string         `json:"workspace"`         // on the host; what is in it is untrusted
	Layered         bool           `json:"layered,omitempty"` // Workspace holds only the changes to a snapshot
	Address         string         `json:"address,omitempty"` // on the bridge, while it runs
	AgentPID        int            `json:"agentPid,omitempty"`

	AllowHosts []string       `json:"allowHosts,omitzero"` // nil if there is no allowlist
	DenyNet    []netip.Prefix `json:"denyNet,omitempty"`
	Secrets    []Secret       `json:"secrets,omitempty"` // without their values
	Ports      []Port         `json:"ports,omitempty"`   // with the host ports that were picked

	Labels map[string]string `json:"labels,omitempty"`
}

// Command is a program to run in a sandbox.
type Command struct {
	// Args[0] is looked up on the sandbox's PATH. With no Args, the image's
	// ENTRYPOINT and CMD run, and its WORKDIR is the default Dir.
	Args []string
	Env  []string // KEY=VALUE, laid over the sandbox's
	Dir  string   // default /workspace, which a relative one is beneath
	// User is USER[:GROUP], each a name in the sandbox's /etc/passwd or /etc/group, or a number.
	// It also sets HOME. The default is the image's USER, or else root.
	User string

	// A nil stream is the null device. The command gets pipes, never the
	// caller's own files. If Stdout and Stderr are the same writer they share
	// a pipe, which keeps their order. A Read of Stdin may outlast Wait.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal runs the command on a terminal of this size, whose output goes to Stdout.
	Terminal *TerminalSize
	// KeepStdin gives a detached process a standard input that stays open, for Detached.OpenInput.
	KeepStdin bool
	// Note is kept with a detached process for any client to read, out of the sandbox's sight. See MaxNote.
	Note []byte
	// ExtraFiles become descriptors 3 and up, as they are. The caller closes its own.
	ExtraFiles []*os.File

	// Timeout kills the command and all that it started. Zero means none.
	Timeout time.Duration

	isWorker bool // it hosts JavaScript, and keeps its address randomisation and no privilege
}

// TerminalSize is in characters.
type TerminalSize struct{ Rows, Columns uint16 }

// Reason names how a command or a script ended.
type Reason string

// The reasons for an ending.
const (
	ReasonExited    Reason = "exited"
	ReasonSignal    Reason = "signal"
	ReasonOOM       Reason = "oom"
	ReasonDiskFull  Reason = "disk-full" // it was about to fill the disk that holds the state folder
	ReasonTimeout   Reason = "timeout"
	ReasonCPULimit  Reason = "cpu-limit"
	ReasonHeapLimit Reason = "heap-limit"
	ReasonCancelled Reason = "cancelled" // by its context or by Kill
	ReasonStopped   Reason = "stopped"
	ReasonRebuilt   Reason = "rebuilt"
	ReasonRemoved   Reason = "removed"
)

// Result says how a command ended. A status other than 0 is a Result, not an error.
type Result struct {
	// ExitCode is the command's status; 128+n after signal n; 124 after a
	// timeout; and 126 or 127 if it could not be run or found, as in a shell.
	ExitCode     int
	Reason       Reason
	Signal       syscall.Signal // the one that ended it, or 0
	PidsLimitHit bool           // the kernel refused a process or a thread
	OOMKilled    bool           // the kernel killed one of its processes for memory
	Duration     time.Duration
	CPUTime      time.Duration // of the command and all that it started
	PeakMemory   units.Size    // likewise, page cache included
}

// Stats are the kernel's counters for a sandbox's workloads since it last started.
type Stats struct {
	Name             string `json:"name"`
	State            State  `json:"state"`
	Limits           Limits `json:"limits"`
	MemoryBytes      int64  `json:"memoryBytes"`
	CPUTimeMs        int64  `json:"cpuTimeMs"`
	Periods          int64  `json:"periods"` // of 100 ms, in which a workload ran
	ThrottledPeriods int64  `json:"throttledPeriods"`
	ThrottledMs      int64  `json:"throttledMs"`
	Pids             int64  `json:"pids"`
	// BlockedConnections counts the attempts to reach an address that the sandbox may not.
	BlockedConnections int64 `json:"blockedConnections"`
	// CacheBytes is the page cache, of which MemoryBytes holds only the part in active use.
	CacheBytes int64 `json:"-"`
}

// SweepReport names what Sweep reclaimed.
type SweepReport struct {
	Stopped []string `json:"stopped"` // not running; their cgroups and addresses were freed
	Retired []string `json:"retired"` // expired; their cgroups and addresses were freed, and their files stay
	Cleaned []string `json:"cleaned"` // throwaway sandboxes without an owner, and interrupted calls
}
