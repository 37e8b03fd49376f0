// Package launch is what the host and nativesandbox-launcher say to each other.
package launch

const (
	// Version changes with the meaning of any field.
	Version = 2
	// ControlFD is the launcher's descriptor for the agent's control socket.
	ControlFD = 3
	// AgentPath is where a sandbox sees the agent.
	AgentPath = "/.nativesandbox-agent"
	// AgentID is the agent's uid and gid, just past the workloads'. Rootless, it is 0 like theirs.
	AgentID = 65536
)

// The launcher's argument is one of these.
const (
	// Launch reads one Plan from stdin, writes one Outcome to stdout and exits. If the root can be renamed,
	// it first sends the files that hold the hostname on ControlFD, in an empty message.
	Launch = "launch"
	// Pick answers each message on ControlFD, whose file is the root of a mount, with an Outcome whose
	// file reconfigures that mount's file system: see fspick(2). Without root, the host may use such
	// a file on its own sandboxes, but only a process in a mount namespace of its own may open one.
	Pick = "pick"
)

// Plan describes a container whose limits are already set and read back. Root is the description
// of its file system, which this package only carries: both sides use a *rootfs.Plan.
type Plan[Root any] struct {
	Version      int
	Root         Root
	ShmBytes     int64
	Capabilities []string // that workloads keep, without "CAP_"
	OneID        bool     // the launcher's user namespace has only the caller's id
	Unified      bool
	// AgentCgroups has the agent's cgroup in each hierarchy.
	AgentCgroups []string
	// WorkCgroups has the workloads' cgroup for each v1 controller that they may see, or for "" on v2.
	WorkCgroups map[string]string
	// Quotas are sysctls of the sandbox's user namespace.
	Quotas map[string]string
}

// Outcome has the agent's pid, or why there is none.
type Outcome struct {
	PID         int
	Error       string
	Unsupported bool
	Invalid     bool
}
