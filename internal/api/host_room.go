package api

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

// HostRoom is what the host has left at one moment.
type HostRoom struct {
	MemoryBytes          int64 `json:"memoryBytes"` // all that it has
	AvailableMemoryBytes int64 `json:"availableMemoryBytes"`
	FreeDiskBytes        int64 `json:"freeDiskBytes"` // in the state folder, less its reserve
}

// HostRoom measures the host.
func (s *Service) HostRoom(_ context.Context, who Principal) (HostRoom, error) {
	if err := who.mayManage(); err != nil {
		return HostRoom{}, err
	}
	return s.measureHost()
}

func (s *Service) measureHost() (room HostRoom, err error) {
	meminfo, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return room, err
	}
	room.MemoryBytes = meminfoBytes(string(meminfo), "MemTotal:")
	room.AvailableMemoryBytes = meminfoBytes(string(meminfo), "MemAvailable:")
	root, err := os.Open(s.Root())
	if err != nil {
		return room, err
	}
	defer root.Close()
	disk, _, err := headroom.Of(int(root.Fd()))
	room.FreeDiskBytes = max(0, disk.Free-disk.Reserve)
	return room, err
}

func meminfoBytes(meminfo, label string) (kibibytes int64) {
	_, rest, _ := strings.Cut(meminfo, label)
	_, _ = fmt.Sscan(rest, &kibibytes) // every kernel that can run a sandbox has the line
	return kibibytes << 10
}

// checkHostRoom refuses a sandbox that could not use its memory, or write a file, if it started at this moment.
func (s *Service) checkHostRoom(memory, disk units.Size) error {
	room, err := s.measureHost()
	switch {
	case err != nil:
		return err
	case memory.Bytes() > room.AvailableMemoryBytes:
		return Errorf(ErrBusy, "the host does not have %v of memory free; try again later", memory)
	case room.FreeDiskBytes <= 0:
		return Errorf(ErrBusy, "the host's disk is full; try again later")
	case disk.Bytes() >= room.FreeDiskBytes:
		return Errorf(ErrBusy, "the host does not have %s of disk free; ask for less, or try again later",
			disk.Rounded())
	}
	return nil
}

// DiskUse is what `df` shows of a sandbox's root. With no cap, that is the host's disk.
type DiskUse struct{ UsedBytes, TotalBytes int64 }

// DiskUse measures a sandbox's disk. A capped one that does not run shows no use.
func (s *Service) DiskUse(ctx context.Context, who Principal, target Target) (use DiskUse, err error) {
	err = s.own(ctx, who, target, func(sb *sandbox.Sandbox) error {
		info := sb.Info()
		path := s.Root()
		if info.Limits.DiskBytes > 0 {
			use.TotalBytes = info.Limits.DiskBytes
			if info.AgentPID == 0 {
				return nil
			}
			path = fmt.Sprintf("/proc/%d/root", info.AgentPID)
		}
		var stat unix.Statfs_t
		if err := unix.Statfs(path, &stat); err != nil {
			return fmt.Errorf("measure the disk of sandbox %q: %w", info.Name, err)
		}
		use.UsedBytes = int64(stat.Blocks-stat.Bfree) * stat.Bsize
		use.TotalBytes = int64(stat.Blocks) * stat.Bsize
		return nil
	})
	return use, err
}
