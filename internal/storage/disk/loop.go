package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Open returns a mount of the image that is attached nowhere. Calls for one
// image must not overlap, or two loop devices could end up writing to it.
func Open(path string) (*os.File, error) {
	image, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, fmt.Errorf("open the sandbox's disk: %w", err)
	}
	defer image.Close()
	// Only an image that an earlier release left sparse can lack blocks.
	sparse := allocate(image) != nil
	device, err := findLoop(image)
	if device == nil && err == nil {
		device, err = attachLoop(image)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w; run `modprobe loop` (in a container, share the host's /dev), "+
			"or leave out --disk", ErrUnsupported, err)
	}
	defer device.Close()
	mount, err := mountDevice(device.Name(), sparse)
	if err != nil {
		return nil, fmt.Errorf("mount %s: %w; stop the sandbox and check it with `e2fsck -f`", path, err)
	}
	keepBlocks(device.Name())
	return mount, nil
}

// findLoop returns the device that the image has, held open so that it stays, or nil.
func findLoop(image *os.File) (*os.File, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(image.Fd()), &stat); err != nil {
		return nil, err
	}
	blocks, err := os.ReadDir("/sys/block")
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		// The folders in this path depend on who attached it, but its name rules out others' devices unopened.
		backing, _ := os.ReadFile(filepath.Join("/sys/block", block.Name(), "loop/backing_file"))
		if filepath.Base(strings.TrimSpace(string(backing))) != filepath.Base(image.Name()) {
			continue
		}
		device, err := os.Open("/dev/" + block.Name())
		if errors.Is(err, unix.ENXIO) { // it is being freed
			continue
		} else if err != nil {
			return nil, err
		}
		status, err := unix.IoctlLoopGetStatus64(int(device.Fd()))
		if err == nil && status.Device == stat.Dev && status.Inode == stat.Ino {
			return device, nil
		}
		device.Close()
	}
	return nil, nil
}

func attachLoop(image *os.File) (*os.File, error) {
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	// The device holds this lock for as long as it holds the file, so a device
	// that findLoop could not see, or that is still being freed, is never joined by a second.
	if err := lockImage(image); err != nil {
		return nil, err
	}
	// Direct I/O keeps the host from caching each page twice.
	config := unix.LoopConfig{
		Fd:   uint32(image.Fd()),
		Size: blockSize,
		Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_DIRECT_IO},
	}
	for try := 0; ; try++ {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, fmt.Errorf("get a loop device: %w", err)
		}
		device, err := os.OpenFile(fmt.Sprintf("/dev/loop%d", number), os.O_RDWR, 0)
		if err == nil {
			err = unix.IoctlLoopConfigure(int(device.Fd()), &config)
			if err == nil {
				return device, nil
			}
			device.Close()
		}
		if try == 100 || !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.ENXIO) { // another process was first
			return nil, fmt.Errorf("set up loop device %d: %w", number, err)
		}
	}
}

// lockImage cannot use package flock, which opens a file of its own: the lock must be on the one that the device gets.
func lockImage(image *os.File) error {
	deadline := time.Now().Add(30 * time.Second)
	for {
		err := unix.Flock(int(image.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s is in use by a loop device that is out of sight", image.Name())
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func mountDevice(device string, sparse bool) (*os.File, error) {
	context, err := unix.Fsopen("ext4", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(context)
	// Zeroing the inode tables would punch holes in the image, as discard would.
	flags := []string{"nodiscard", "noinit_itable"}
	if sparse {
		// A full host fails the write to a hole. The writer hears of that only if it waits for each write.
		flags = append(flags, "sync")
	}
	err = errors.Join(
		unix.FsconfigSetString(context, "source", device),
		unix.FsconfigSetString(context, "errors", "remount-ro"),
	)
	for _, flag := range flags {
		err = errors.Join(err, unix.FsconfigSetFlag(context, flag))
	}
	if err != nil {
		return nil, err
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, err
	}
	fd, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), device), nil
}
