package agent

import (
	"errors"
	"syscall"
	"unsafe"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/seccomp"
	"golang.org/x/sys/unix"
)

// privileges are what a child of the agent keeps. The rules of fork.go hold for the child's part.
type privileges struct {
	uid, gid  uintptr
	groups    []uint32 // empty leaves the agent's, which are none
	bounding  uint32   // the capabilities that a set-id program can gain
	noNew     bool     // set-id programs gain nothing
	capHeader unix.CapUserHeader
	capData   [2]unix.CapUserData
}

func (a *agent) privilegesFor(request *agentproto.Request) privileges {
	kept := privileges{bounding: a.setup.Capabilities, noNew: a.setup.NoNewPrivileges}
	if request.Unprivileged {
		kept = privileges{noNew: true}
	}
	if user := request.User; user != nil {
		kept.uid = uintptr(user.UID)
		kept.gid = uintptr(user.GID)
		for _, group := range user.Groups {
			kept.groups = append(kept.groups, uint32(group))
		}
	}
	kept.capHeader.Version = unix.LINUX_CAPABILITY_VERSION_3
	if kept.uid == 0 {
		kept.capData[0] = unix.CapUserData{Effective: kept.bounding, Permitted: kept.bounding}
	}
	return kept
}

// installFilters comes before dropPrivileges, since without no-new-privileges it takes CAP_SYS_ADMIN.
//
//go:nosplit
//go:norace
func (p *forkPlan) installFilters() {
	p.call(stepPrivileges, unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(p.filter)))
	if p.randomised != nil {
		p.call(stepPrivileges, unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(p.randomised)))
	}
}

//go:nosplit
//go:norace
func (p *forkPlan) dropPrivileges() {
	if p.noGrowth {
		p.call(stepPrivileges, unix.SYS_PRLIMIT64, 0, unix.RLIMIT_FSIZE, uintptr(unsafe.Pointer(&p.noBytes)))
	}
	if p.terminal { // so that the user can open it again, as /dev/stdout or by its name
		p.call(stepPrivileges, unix.SYS_FCHOWN, 0, p.uid, 1<<32-1)
	}
	// All that the launcher leaves in the agent's bounding set are among the first 32.
	for capability := range uintptr(32) {
		if p.bounding&(1<<capability) != 0 {
			continue
		}
		if p.call(stepPrivileges, unix.SYS_PRCTL, unix.PR_CAPBSET_READ, capability, 0) == 1 {
			p.call(stepPrivileges, unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability, 0)
		}
	}
	if len(p.groups) > 0 {
		p.call(stepPrivileges, unix.SYS_SETGROUPS, uintptr(len(p.groups)), uintptr(unsafe.Pointer(&p.groups[0])), 0)
	}
	p.call(stepPrivileges, unix.SYS_SETRESGID, p.gid, p.gid, p.gid)
	p.call(stepPrivileges, unix.SYS_SETRESUID, p.uid, p.uid, p.uid)
	// A change of uid sets this to the host's fs.suid_dumpable.
	p.call(stepPrivileges, unix.SYS_PRCTL, unix.PR_SET_DUMPABLE, 0, 0)
	p.call(stepPrivileges, unix.SYS_CAPSET,
		uintptr(unsafe.Pointer(&p.capHeader)), uintptr(unsafe.Pointer(&p.capData)), 0)
	if p.noNew {
		p.call(stepPrivileges, unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0)
	}
}

// guardOwnLimits keeps workloads from setting the agent's resource limits, by which they could stall or kill it.
// The kernel allows that to whoever has all of its ids. Root can take any one group, but not two at once.
func guardOwnLimits() error {
	err := syscall.Setresgid(-1, -1, 1)
	if !errors.Is(err, syscall.EINVAL) {
		return err
	}
	filter, err := seccomp.OwnLimits() // for a sandbox that has only one group
	if err != nil {
		return err
	}
	return seccomp.Install(filter)
}
