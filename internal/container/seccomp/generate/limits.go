package main

import (
	"golang.org/x/net/bpf"
)

// ownLimitsFilter lets a process set only its own resource limits. It may still read another's.
func ownLimitsFilter(numbers map[string]uint32) []bpf.Instruction {
	const newLimit = 32 // the third argument, a pointer
	return []bpf.Instruction{
		loadNumber,
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: numbers["prlimit64"], SkipFalse: 7},
		loadFirstArgument,
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipTrue: 5},
		bpf.LoadAbsolute{Off: newLimit, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipFalse: 2},
		bpf.LoadAbsolute{Off: newLimit + 4, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: 0, SkipTrue: 1},
		bpf.RetConstant{Val: deny},
		bpf.RetConstant{Val: allow},
	}
}
