package main

import (
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// noSetIDFilter is workloadFilter for a sandbox that writes to the host's files as their owner.
// It covers each allowed call that takes a mode, but for mkdir, which ignores these bits.
func noSetIDFilter(numbers map[string]uint32) []bpf.Instruction {
	const creates = unix.O_CREAT | 0x400000 // and O_TMPFILE's own bit, the same on both architectures
	argument := func(index uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: 16 + 8*index, Size: 4} }
	mode := func(index uint32) []bpf.Instruction {
		return append([]bpf.Instruction{argument(index)}, denyBits(unix.S_ISUID | unix.S_ISGID)[1:]...)
	}
	open := func(flags uint32) []bpf.Instruction {
		return append([]bpf.Instruction{
			argument(flags), bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: creates, SkipTrue: 1}, bpf.RetConstant{Val: allow},
		}, mode(flags+1)...)
	}
	program := []bpf.Instruction{loadNumber}
	for _, call := range []struct {
		name  string
		check []bpf.Instruction
	}{
		{"openat", open(2)}, {"open", open(1)}, {"creat", mode(1)}, {"mknod", mode(1)}, {"mknodat", mode(2)},
		{"chmod", mode(1)}, {"fchmod", mode(1)}, {"fchmodat", mode(2)}, {"fchmodat2", mode(2)},
		{"openat2", []bpf.Instruction{bpf.RetConstant{Val: unknown}}}, // its mode is in memory
	} {
		if number, exists := numbers[call.name]; exists {
			program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: number, SkipFalse: uint8(len(call.check))})
			program = append(program, call.check...)
		}
	}
	return append(program, workloadFilter(numbers)...)
}
