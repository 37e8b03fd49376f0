package main

import (
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// affinityFilter comes before another filter, and asks the agent about each sched_getaffinity for the calling
// thread. That is how programs count CPUs. The C library names a thread when it wants only its attributes.
func affinityFilter(numbers map[string]uint32) []bpf.Instruction {
	return []bpf.Instruction{
		loadNumber,
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: numbers["sched_getaffinity"], SkipFalse: 3},
		loadFirstArgument,
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipFalse: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF},
	}
}
