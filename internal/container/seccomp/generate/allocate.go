package main

import (
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const notSupported = unix.SECCOMP_RET_ERRNO | uint32(unix.EOPNOTSUPP)

// allocatingIoctls take space as fallocate does, or make each write take more, by a size that no filter can read.
var allocatingIoctls = []uint32{
	0x4030_5828, // FS_IOC_RESVSP
	0x4030_582a, // FS_IOC_RESVSP64
	0x4030_5839, // FS_IOC_ZERO_RANGE
	0x4030_580a, // XFS_IOC_ALLOCSP
	0x4030_5824, // XFS_IOC_ALLOCSP64
	0x401c_5820, // FS_IOC_FSSETXATTR, which sets XFS's extent size
}

// allocationFilter takes an action on each fallocate that can take space. One call can fill a disk at once.
func allocationFilter(numbers map[string]uint32, action uint32) []bpf.Instruction {
	const takesNoSpace = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_COLLAPSE_RANGE | unix.FALLOC_FL_INSERT_RANGE
	loadSecondArgument := bpf.LoadAbsolute{Off: 24, Size: 4}
	program := []bpf.Instruction{
		loadNumber,
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: numbers["fallocate"], SkipFalse: 4},
		loadSecondArgument,
		bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: takesNoSpace, SkipTrue: 1},
		bpf.RetConstant{Val: action},
		bpf.RetConstant{Val: allow},

		bpf.JumpIf{Cond: bpf.JumpEqual, Val: numbers["ioctl"], SkipTrue: 1},
		bpf.RetConstant{Val: allow},
		loadSecondArgument,
	}
	for _, request := range allocatingIoctls {
		program = append(program,
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: request, SkipFalse: 1},
			bpf.RetConstant{Val: notSupported})
	}
	return append(program, bpf.RetConstant{Val: allow})
}
