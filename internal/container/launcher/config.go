package launcher

import (
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/opencontainers/runc/libcontainer"
	"github.com/opencontainers/runc/libcontainer/configs"
	"golang.org/x/sys/unix"
)

func (c *Container) config(dev, cgroupView, meminfo, onlineCPUs string) *configs.Config {
	uids := []configs.IDMap{{HostID: int64(c.UID), Size: launch.AgentID + 1}}
	gids := []configs.IDMap{{HostID: int64(c.GID), Size: launch.AgentID + 1}}
	pingGroups := "0 65535"
	if c.Rootless { // this process is 0 in a user namespace that has only the caller's ids
		uids = []configs.IDMap{{Size: 1}, {ContainerID: 1, HostID: 1, Size: userns.Count - 1}}
		if c.OneID {
			uids = uids[:1]
			pingGroups = "0 0"
		}
		gids = uids
	}
	sysctls := map[string]string{"net.ipv4.ip_unprivileged_port_start": "0", "net.ipv4.ping_group_range": pingGroups}
	maps.Copy(sysctls, c.Quotas)
	return &configs.Config{
		Rootfs:   c.Root,
		Hostname: c.Hostname,
		// The agent gives each command its cgroup namespace.
		Namespaces: configs.Namespaces{
			{Type: configs.NEWUSER}, {Type: configs.NEWNS}, {Type: configs.NEWPID},
			{Type: configs.NEWNET}, {Type: configs.NEWIPC}, {Type: configs.NEWUTS},
		},
		UIDMappings:     uids,
		GIDMappings:     gids,
		RootlessEUID:    c.Rootless,
		RootlessCgroups: c.Rootless,
		Cgroups:         c.noCgroup(),
		NoNewKeyring:    true, // the filter denies keyrings, and an id has a quota of only 200
		Networks:        []*configs.Network{{Type: "loopback"}},
		Sysctl:          sysctls,
		OomScoreAdj:     new(oomScoreAdj()),
		Mounts: []*configs.Mount{
			{Source: "proc", Device: "proc", Destination: "/proc", Flags: inert},
			{Source: meminfo, Device: "bind", Destination: "/proc/meminfo", Flags: unix.MS_BIND},
			{Source: dev, Device: "bind", Destination: "/dev", Flags: unix.MS_BIND | unix.MS_REC},
			{Source: "sysfs", Device: "sysfs", Destination: "/sys", Flags: inert | unix.MS_RDONLY},
			{Source: onlineCPUs, Device: "bind", Destination: "/sys/devices/system/cpu/online", Flags: unix.MS_BIND},
			{Source: cgroupView, Device: "bind", Destination: "/sys/fs/cgroup", Flags: unix.MS_BIND | unix.MS_REC},
		},
		MaskPaths: []string{
			"/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys",
			"/proc/latency_stats", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list", "/proc/timer_stats",
			"/sys/devices/virtual/powercap", "/sys/firmware",
		},
		ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
	}
}

// oomScoreAdj is the caller's, unless that would shield a workload from the OOM killer: at its memory limit, one
// that cannot be killed hangs. Set with root, the value is also the lowest that a workload can choose for itself.
func oomScoreAdj() int {
	text, _ := os.ReadFile("/proc/self/oom_score_adj")
	inherited, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return max(inherited, 0)
}

func (c *Container) agentProcess() *libcontainer.Process {
	// These count only inside the sandbox's user namespace, and each command drops them.
	capabilities := []string{
		"CAP_CHOWN", "CAP_KILL", "CAP_SETGID", "CAP_SETUID", "CAP_SETPCAP", "CAP_SYS_ADMIN", "CAP_SYS_PTRACE",
	}
	for _, name := range c.Capabilities {
		capabilities = append(capabilities, "CAP_"+name)
	}
	id := launch.AgentID
	if c.Rootless {
		id = 0
	}
	return &libcontainer.Process{
		Init: true,
		Args: []string{launch.AgentPath},
		// Without HOME, libcontainer would open the sandbox's /etc/passwd.
		// The rest keep the agent small and free of signals.
		Env:        []string{"HOME=/", "GOMAXPROCS=1", "GOGC=25", "GODEBUG=asyncpreemptoff=1"},
		Cwd:        "/",
		UID:        id,
		GID:        id,
		ExtraFiles: []*os.File{os.NewFile(launch.ControlFD, "control")},
		Capabilities: &configs.Capabilities{
			Bounding:    capabilities,
			Effective:   capabilities,
			Permitted:   capabilities,
			Inheritable: capabilities,
			Ambient:     capabilities,
		},
	}
}
