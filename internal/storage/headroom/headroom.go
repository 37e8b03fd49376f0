// Package headroom says how much of the state folder's disk is kept from sandboxes,
// so that records can be written and the host goes on working.
package headroom

import (
	"os"

	"golang.org/x/sys/unix"
)

// The reserve is a fifth of a small disk, and these amounts of a large one.
const (
	reserveShare     = 5
	maxReserveBytes  = 2 << 30
	maxReserveInodes = 100_000
)

// Supply is the bytes or the inodes of a file system.
type Supply struct {
	Free    int64
	Reserve int64
}

// Of measures the file system that holds a file. One with no fixed number of inodes gives a zero Supply of them.
func Of(fd int) (bytes, inodes Supply, err error) {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(fd, &stat); err != nil {
		return bytes, inodes, os.NewSyscallError("fstatfs", err)
	}
	bytes.Free = int64(stat.Bavail) * stat.Bsize
	bytes.Reserve = min(int64(stat.Blocks)*stat.Bsize/reserveShare, maxReserveBytes)
	inodes.Free = int64(stat.Ffree)
	inodes.Reserve = int64(min(stat.Files/reserveShare, maxReserveInodes))
	return bytes, inodes, nil
}
