package records

import (
	"maps"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"golang.org/x/sys/unix"
)

// AllCapabilities stands in a list for every capability that a sandbox can have.
const AllCapabilities = "ALL"

// Grantable are the capabilities that a sandbox can have, and by default does, with their numbers.
// They are Docker's defaults less NET_RAW and MKNOD, and count only in the sandbox's user namespace.
var Grantable = map[string]int{
	"AUDIT_WRITE":      unix.CAP_AUDIT_WRITE,
	"CHOWN":            unix.CAP_CHOWN,
	"DAC_OVERRIDE":     unix.CAP_DAC_OVERRIDE,
	"FOWNER":           unix.CAP_FOWNER,
	"FSETID":           unix.CAP_FSETID,
	"KILL":             unix.CAP_KILL,
	"NET_BIND_SERVICE": unix.CAP_NET_BIND_SERVICE,
	"SETFCAP":          unix.CAP_SETFCAP,
	"SETGID":           unix.CAP_SETGID,
	"SETPCAP":          unix.CAP_SETPCAP,
	"SETUID":           unix.CAP_SETUID,
	"SYS_CHROOT":       unix.CAP_SYS_CHROOT,
}

// withheld are the rest of Linux's. Dropping one changes nothing, and is allowed so that a list written for Docker
// serves. Any other name is a slip, which must not leave the sandbox with what was meant to go.
const withheld = `AUDIT_CONTROL AUDIT_READ BLOCK_SUSPEND BPF CHECKPOINT_RESTORE DAC_READ_SEARCH IPC_LOCK IPC_OWNER
	LEASE LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD NET_ADMIN NET_BROADCAST NET_RAW PERFMON SYSLOG SYS_ADMIN
	SYS_BOOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM`

// Capabilities returns those that the sandbox's root has, in order of name. As in Docker, a name counts for more
// than ALL, and otherwise adding counts for more than dropping.
func (s Settings) Capabilities() []string {
	lacks := func(name string) bool {
		switch {
		case name == "SETFCAP" && s.WritesToHost(): // it could leave a privileged program on the host
			return true
		case slices.Contains(s.CapAdd, name):
			return false
		case slices.Contains(s.CapDrop, name):
			return true
		}
		return slices.Contains(s.CapDrop, AllCapabilities) && !slices.Contains(s.CapAdd, AllCapabilities)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(Grantable)), lacks)
}

// NoNewPrivileges says that set-id bits and file capabilities have no force in the sandbox.
func (s Settings) NoNewPrivileges() bool { return slices.Contains(s.CapDrop, AllCapabilities) }

// CheckCapabilities refuses to add a capability that is not Grantable, or to drop one that does not exist.
func CheckCapabilities(add, drop []string) error {
	refuse := func(name, verb string) error {
		return errkind.Errorf(errkind.ErrInvalid, "capability %.80q cannot be %s; use ALL, or any of %s",
			name, verb, strings.Join(slices.Sorted(maps.Keys(Grantable)), ", "))
	}
	for _, name := range add {
		if !isGrantable(name) {
			return refuse(name, "added")
		}
	}
	for _, name := range drop {
		if !isGrantable(name) && !slices.Contains(strings.Fields(withheld), name) {
			return refuse(name, "dropped")
		}
	}
	return nil
}

func isGrantable(name string) bool {
	_, listed := Grantable[name]
	return listed || name == AllCapabilities
}
