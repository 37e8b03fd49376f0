// Package agentproto is what the host and a sandbox's agent say to each other.
//
// On the control socket, the agent's descriptor 3, the host sends one Setup and
// gets one Reply. Every other connection opens with a Request, which gets a
// Reply. After that of an OpExec the host may send Controls and gets an Ending.
package agentproto

import (
	"syscall"
	"time"
)

// Version is in the first message each way. It changes with any message's meaning.
const Version = 1

// Feature names something that not every agent of this Version can do.
// An agent outlives the release that started it, so the host must check.
type Feature string

// The features.
const (
	FeatureStopIfIdle Feature = "stop-if-idle" // OpStopIfIdle
	FeatureUpdate     Feature = "update"       // OpUpdate
	FeatureGuardDisk  Feature = "guard-disk"   // Setup.GuardDisk
	FeatureProcesses  Feature = "processes"    // OpDetach and its kin
	FeatureShowLimits Feature = "show-limits"  // Setup.Limits and Update.Limits
	FeatureSockets    Feature = "sockets"      // OpSocket
	FeatureAttach     Feature = "attach"       // OpAttach, Request.Note and Control.Alone
	FeatureWatcher    Feature = "watcher"      // OpWatcher
	FeatureUsers      Feature = "users"        // Request.User and Request.Unprivileged
	FeatureSpare      Feature = "spare"        // Setup.Spare, Update.Hostname and Outlive
)

// Features returns those of this release's agent.
func Features() []Feature {
	return []Feature{
		FeatureUsers,
		FeatureStopIfIdle,
		FeatureUpdate,
		FeatureGuardDisk,
		FeatureProcesses,
		FeatureShowLimits,
		FeatureAttach,
		FeatureWatcher,
		FeatureSockets,
		FeatureSpare,
	}
}

// The descriptors that the agent starts with.
const (
	// ControlFD is its end of the control socket.
	ControlFD = 3
	// MeminfoFD writes the file that workloads see as /proc/meminfo.
	MeminfoFD = 4
	// OnlineCPUsFD writes the file that workloads see as /sys/devices/system/cpu/online.
	OnlineCPUsFD = 5
	// CPUMaxFD, on cgroup v1 only, writes the file that workloads see as cpu.max.
	CPUMaxFD = 6
)

// Setup commits a sandbox. An agent whose control socket closes first exits.
// Its files are those of the Setup constants, then one for each of Cgroups.
type Setup struct {
	Version         int
	Cgroups         []Cgroup
	Limits          Limits
	Capabilities    uint32 // the bits that a command of root keeps
	NoNewPrivileges bool   // set-id bits and file capabilities have no force
	DenySetID       bool   // keep workloads from making set-id files, which a mount would leave on the host
	CountCPUs       bool   // answer sched_getaffinity with no more CPUs than the limit
	GuardDisk       bool   // keep workloads from filling the disk that holds the status file
	IdleTimeout     time.Duration
	Lifetime        time.Duration // what is left of it
	Owned           bool          // exit when the control socket closes
	Spare           bool          // get ready for a first command, since nobody waits yet
}

// Outlive may follow the Reply to a Setup. The agent is then no longer Owned.
type Outlive struct{}

// Limits are those of the workloads' cgroup. The host enforces them, and the agent shows them to programs.
type Limits struct {
	Memory              int64 // bytes
	CPUQuota, CPUPeriod int64 // microseconds
	Pids                int64
}

// The order of a Setup's files.
const (
	SetupListener = iota
	SetupStatus   // locked for as long as the agent lives; holds one Status
	SetupLifeline // never written: a helper on the host ends when it closes
	SetupFreezer  // freezer.state or cgroup.freeze of the workloads
	SetupCgroups
)

// Cgroup is the workloads' cgroup in one hierarchy.
type Cgroup struct {
	// Controllers are those of a v1 hierarchy. The v2 hierarchy has none.
	Controllers []string
	// Shared means that its file is its tasks file, by which a command joins it before it gets a cgroup
	// namespace. Otherwise its file is its folder, and each command goes on to a child of its own.
	// A v1 hierarchy may be listed both ways.
	Shared bool
}

// Status is the one byte of a status file. It says why the agent is gone, once it is.
type Status byte

// The values of a status file.
const (
	StatusRunning Status = 'r'
	StatusIdle    Status = 'i'
	StatusExpired Status = 'e'
	StatusStopped Status = 's'
	StatusRebuilt Status = 'b'
	StatusRemoved Status = 'x'
)

// Op is what a Request asks for.
type Op string

const (
	// OpExec runs a command. The Request's files are its descriptors, but for
	// the first three if it has a terminal, whose master comes with the Reply.
	// Closing the connection before the Ending kills all that it started.
	OpExec Op = "exec"
	// OpHold keeps the sandbox from idling until the connection closes.
	// The sandbox's root folder comes with the Reply.
	OpHold Op = "hold"
	// OpStopIfIdle ends the sandbox with StatusIdle, and no Reply, if it has been idle for the
	// Request's IdleFor. A Reply means that it runs on. Asking does not restart the idle clock.
	OpStopIfIdle Op = "stop-if-idle"
	// OpUpdate puts the Request's Update in force.
	OpUpdate Op = "update"
	// OpSocket asks for a TCP socket in the sandbox's network, which comes with the Reply.
	// More such Requests may follow on the connection, which does not keep the sandbox from idling.
	OpSocket Op = "socket"
)

// Request opens a connection. Its texts are bytes because they need not be UTF-8.
type Request struct {
	Version       int
	Op            Op
	Args, Env     [][]byte
	Dir           []byte
	Terminal      bool
	Rows, Columns uint16
	Timeout       time.Duration
	IdleFor       time.Duration `json:",omitempty"`
	Update        *Update       `json:",omitempty"`
	IPv6          bool          `json:",omitempty"`

	// These are for detached processes.
	Process   string  `json:",omitempty"`
	KeepInput bool    `json:",omitempty"`
	Offset    int64   `json:",omitempty"`
	Follow    bool    `json:",omitempty"`
	Control   Control `json:",omitzero"`
	Note      []byte  `json:",omitempty"`

	// Debuggable lets the command turn off its address randomisation.
	Debuggable bool `json:",omitempty"`
	// User is nil for root with no supplementary group.
	User *User `json:",omitempty"`
	// Unprivileged leaves the command no capability and no way to gain one, whatever the Setup says.
	Unprivileged bool `json:",omitempty"`
}

// User holds the ids of a command, as the sandbox numbers them.
type User struct {
	UID, GID int
	Groups   []int
}

// Update replaces what the agent knows of a sandbox's settings.
type Update struct {
	IdleTimeout time.Duration // 0 means none
	Lifetime    time.Duration // what is left of it; 0 means no end
	CPUMax      string        // the CPU limit as cpu.max spells it
	Limits      Limits
	// Hostname gives a spare to its caller. It is refused a second time, and after any command.
	Hostname string `json:",omitempty"`
}

// Failure says which part of a Request or a Setup failed.
type Failure string

// The failures.
const (
	FailedVersion  Failure = "version"
	FailedPaused   Failure = "paused"
	FailedPids     Failure = "pids"
	FailedDir      Failure = "dir"
	FailedExec     Failure = "exec"
	FailedInternal Failure = "internal"
)

// Reply answers a Request or a Setup.
type Reply struct {
	Version int
	Failure Failure       `json:",omitempty"`
	Errno   syscall.Errno `json:",omitempty"`
	Message string        `json:",omitempty"`
	// Features are in the Reply to a Setup. The host keeps them, since a
	// connection just to ask would restart the idle clock of an agent that has none.
	Features []Feature `json:",omitempty"`
	// Processes are those that the Request was about.
	Processes []Process `json:",omitempty"`
}

// Control acts on a running command. After the Ending, the files of a Control
// are output that background processes still write, for the agent to discard.
type Control struct {
	Signal syscall.Signal // for its process group
	Kill   bool           // all that it started
	Alone  bool           `json:",omitempty"` // the Signal is for its first process only, and the others outlive that
}

// Ending says how a command ended.
type Ending struct {
	Status       syscall.WaitStatus
	TimedOut     bool
	Killed       bool // by a Control
	OOMKilled    bool
	DiskFull     bool // it was ended before it could fill the host's disk
	PidsLimitHit bool
	Lingering    bool // some of its processes still run
	Duration     time.Duration
	CPUTime      time.Duration
	PeakMemory   int64
}
