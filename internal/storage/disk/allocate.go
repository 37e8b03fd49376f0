package disk

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

// allocate gives an image every block on the host. The file system in it accepts a write long
// before the host sees it, so a block that the host then lacked would lose data in silence.
func allocate(image *os.File) error {
	const statBlockSize = 512
	fd := int(image.Fd())
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return os.NewSyscallError("fstat", err)
	}
	missing := stat.Size - stat.Blocks*statBlockSize
	if missing <= 0 {
		return nil
	}
	host, _, err := headroom.Of(fd)
	if err != nil {
		return err
	}
	room := max(host.Free-host.Reserve, 0)
	if missing > room {
		return fmt.Errorf("a disk of %v takes its space at once, and the host can spare %v, so pass a smaller --disk: "+
			"%w",
			units.Bytes(stat.Size), units.Bytes(room>>20<<20), unix.ENOSPC)
	}
	if err := unix.Fallocate(fd, 0, 0, stat.Size); err != nil {
		return fmt.Errorf("set aside the space for a disk of %v: %w", units.Bytes(stat.Size), err)
	}
	return nil
}

// forbidCopyOnWrite makes Btrfs overwrite an empty file's future blocks in place. Others have no such flag.
func forbidCopyOnWrite(image *os.File) {
	const noCopyOnWrite = 0x0080_0000 // FS_NOCOW_FL
	flags, err := unix.IoctlGetUint32(int(image.Fd()), unix.FS_IOC_GETFLAGS)
	if err == nil {
		_ = unix.IoctlSetPointerInt(int(image.Fd()), unix.FS_IOC_SETFLAGS, int(flags|noCopyOnWrite))
	}
}

// keepBlocks stops ext4 from zeroing small ranges, which a loop device does by giving their blocks back to the host.
// Where /sys is read-only, the next mount allocates those again.
func keepBlocks(device string) {
	_ = os.WriteFile(filepath.Join("/sys/fs/ext4", filepath.Base(device), "extent_max_zeroout_kb"), []byte("0"), 0)
}
