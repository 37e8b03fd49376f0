package launcher

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var (
	hostDevices = []string{"null", "zero", "full", "random", "urandom", "tty"}
	devLinks    = map[string]string{
		"fd":     "/proc/self/fd",
		"stdin":  "/proc/self/fd/0",
		"stdout": "/proc/self/fd/1",
		"stderr": "/proc/self/fd/2",
		"ptmx":   "pts/ptmx",
	}
)

// mountDev puts at dev what the sandbox sees at /dev. libcontainer would build it inside
// the hostile root, where guarding each step against links takes ten times the system calls.
func (c *Container) mountDev(dev string) error {
	const ttyGroup = 5
	owner := fmt.Sprintf(",uid=%d,gid=%d", c.UID, c.GID)
	terminalGroup := c.GID + ttyGroup
	if c.Rootless {
		owner = ""
		terminalGroup = ttyGroup
	}
	if c.OneID {
		terminalGroup = 0
	}
	mount := func(dir, kind string, flags uintptr, options string) error {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		return os.NewSyscallError("mount "+dir, unix.Mount(kind, dir, kind, flags, options))
	}
	if err := mount(dev, "tmpfs", inert, "mode=755,size=64k"+owner); err != nil {
		return err
	}
	// With no uid, a terminal belongs to the user who opens it.
	ptsOptions := fmt.Sprintf("newinstance,ptmxmode=0666,mode=0620,max=256,gid=%d", terminalGroup)
	errs := []error{
		mount(filepath.Join(dev, "pts"), "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, ptsOptions),
		mount(filepath.Join(dev, "shm"), "tmpfs", inert, fmt.Sprintf("mode=1777,size=%d", c.ShmBytes)+owner),
	}
	for _, name := range hostDevices {
		point := filepath.Join(dev, name)
		errs = append(errs, unix.Mknod(point, unix.S_IFREG, 0))
		errs = append(errs, bind("/dev/"+name, point))
	}
	for name, target := range devLinks {
		errs = append(errs, os.Symlink(target, filepath.Join(dev, name)))
	}
	errs = append(errs, makeReadOnly(dev))
	return errors.Join(errs...)
}
