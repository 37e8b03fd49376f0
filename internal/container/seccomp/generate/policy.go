package main

import (
	"maps"
	"slices"

	docker "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	allow   = unix.SECCOMP_RET_ALLOW
	deny    = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	unknown = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS) // so that a C library falls back to an older call

	// Calls from mseal's successor on are answered as if the kernel lacked them, unless they are allowed.
	firstRecentCall = 463

	namespaceFlags = unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC |
		unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
)

// The fields of struct seccomp_data. Of an argument, the low half is all that these calls read.
var (
	loadNumber         = bpf.LoadAbsolute{Off: 0, Size: 4}
	loadArchitecture   = bpf.LoadAbsolute{Off: 4, Size: 4}
	loadFirstArgument  = bpf.LoadAbsolute{Off: 16, Size: 4}
	loadSecondArgument = bpf.LoadAbsolute{Off: 24, Size: 4}
)

// personalities are those of Docker's default profile. The last one only asks for the current one.
var personalities = []uint32{0, 0x8, 0x20000, 0x20008, 0xffffffff}

// withFixedAddresses adds ADDR_NO_RANDOMIZE, which debuggers and sanitizers ask for, to each personality.
func withFixedAddresses(plain []uint32) (fixed []uint32) {
	const noRandomize = 0x40000
	for _, personality := range plain {
		fixed = append(fixed, personality|noRandomize)
	}
	return fixed
}

// randomisedFilter keeps a process from turning off its address randomisation.
func randomisedFilter(numbers map[string]uint32) []bpf.Instruction {
	return append([]bpf.Instruction{
		loadNumber,
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: numbers["personality"], SkipTrue: 1},
		bpf.RetConstant{Val: allow},
	}, allowOnly(deny, personalities...)...)
}

// allowedCalls are those that Docker's default profile allows whatever their
// arguments to a container with no capabilities, chroot for SYS_CHROOT, and the agent's own two.
func allowedCalls() map[string]bool {
	allowed := map[string]bool{"arch_prctl": true, "chroot": true, "clone3": true, "sethostname": true}
	for _, rule := range docker.DefaultProfile().Syscalls {
		forSome := rule.Includes != nil && len(rule.Includes.Caps)+len(rule.Includes.Arches) > 0
		conditional := forSome || len(rule.Args) > 0
		if rule.Action == specs.ActAllow && !conditional {
			for _, name := range rule.Names {
				allowed[name] = true
			}
		}
	}
	return allowed
}

func sandboxFilter(auditArch uint32, numbers map[string]uint32) []bpf.Instruction {
	program := []bpf.Instruction{
		loadArchitecture,
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: auditArch, SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS},
		loadNumber,
	}
	const noSuchFamily = unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)
	byArgument := map[string][]bpf.Instruction{
		"clone": denyBits(namespaceFlags),
		// The agent gives each command a cgroup namespace. Workloads lack the capability.
		"unshare": denyBits(namespaceFlags&^unix.CLONE_NEWCGROUP | unix.CLONE_NEWTIME),
		"setns": {
			loadSecondArgument,
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: unix.CLONE_NEWCGROUP, SkipTrue: 1},
			bpf.RetConstant{Val: deny},
			bpf.RetConstant{Val: allow},
		},
		"socket":      allowOnly(noSuchFamily, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK),
		"socketpair":  allowOnly(noSuchFamily, unix.AF_UNIX),
		"personality": allowOnly(deny, slices.Concat(personalities, withFixedAddresses(personalities))...),
	}
	for _, name := range slices.Sorted(maps.Keys(byArgument)) {
		check := byArgument[name]
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: numbers[name], SkipFalse: uint8(len(check))})
		program = append(program, check...)
	}
	actions := slices.Repeat([]uint32{unknown}, int(slices.Max(slices.Collect(maps.Values(numbers))))+2)
	allowed := allowedCalls()
	for name, number := range numbers {
		if allowed[name] {
			actions[number] = allow
		} else if number < firstRecentCall {
			actions[number] = deny
		}
	}
	var spans []span
	for number, action := range actions {
		if number == 0 || action != actions[number-1] {
			spans = append(spans, span{uint32(number), action})
		}
	}
	return append(program, search(spans)...)
}

// workloadFilter hides clone3, whose flags are in memory where no filter can read them.
// It denies setns and sethostname.
func workloadFilter(numbers map[string]uint32) []bpf.Instruction {
	return []bpf.Instruction{
		loadNumber,
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: numbers["clone3"], SkipFalse: 1},
		bpf.RetConstant{Val: unknown},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: numbers["setns"], SkipTrue: 1},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: numbers["sethostname"], SkipFalse: 1},
		bpf.RetConstant{Val: deny},
		bpf.RetConstant{Val: allow},
	}
}

// span is the action for the calls from first up to the next span.
type span struct{ first, action uint32 }

// search compiles a binary search over spans.
func search(spans []span) []bpf.Instruction {
	if len(spans) == 1 {
		return []bpf.Instruction{bpf.RetConstant{Val: spans[0].action}}
	}
	middle := len(spans) / 2
	low, high := search(spans[:middle]), search(spans[middle:])
	if len(low) > 255 {
		panic("too many spans for a conditional jump")
	}
	jump := bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: spans[middle].first, SkipTrue: uint8(len(low))}
	return slices.Concat([]bpf.Instruction{jump}, low, high)
}

func denyBits(bits uint32) []bpf.Instruction {
	return []bpf.Instruction{
		loadFirstArgument,
		bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: bits, SkipFalse: 1},
		bpf.RetConstant{Val: deny},
		bpf.RetConstant{Val: allow},
	}
}

func allowOnly(otherwise uint32, values ...uint32) []bpf.Instruction {
	check := []bpf.Instruction{loadFirstArgument}
	for i, value := range values {
		check = append(check, bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(len(values) - i)})
	}
	return append(check, bpf.RetConstant{Val: otherwise}, bpf.RetConstant{Val: allow})
}
