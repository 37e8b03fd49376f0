package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// The JVM, Go and Node read the limits of their own cgroup, and not those of its parent.
// So each command's cgroup has a copy of the workloads' limits.

// periodStretch makes the copy of the CPU limit the same share of a longer period.
// It is then still the workloads' cgroup that throttles, and that counts how often.
const periodStretch = 10

// setLimits changes the copies of all commands, running or to come.
func (c *cgroups) setLimits(limits agentproto.Limits) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.limits = limits
	var errs []error
	for name := range c.children {
		errs = append(errs, c.copyLimits(name))
	}
	return errors.Join(errs...)
}

// copyLimits gives the limits to the child with this name. The mutex is held.
func (c *cgroups) copyLimits(name string) error {
	memory := strconv.FormatInt(c.limits.Memory, 10)
	quota := strconv.FormatInt(c.limits.CPUQuota*periodStretch, 10)
	period := strconv.FormatInt(c.limits.CPUPeriod*periodStretch, 10)
	errs := []error{write(c.pids, name+"/pids.max", strconv.FormatInt(c.limits.Pids, 10))}
	if c.unified {
		errs = append(errs, write(c.memory, name+"/memory.max", memory))
		errs = append(errs, write(c.cpu, name+"/cpu.max", quota+" "+period))
		return errors.Join(errs...)
	}
	errs = append(errs, write(c.memory, name+"/memory.limit_in_bytes", memory))
	if c.cpu >= 0 {
		errs = append(errs, write(c.cpu, name+"/cpu.cfs_period_us", period))
		errs = append(errs, write(c.cpu, name+"/cpu.cfs_quota_us", quota))
	}
	return errors.Join(errs...)
}

// write sets a control. A cgroup that is half removed may lack it, which is no error.
func write(dir int, path, value string) error {
	fd, err := unix.Openat(dir, path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	defer unix.Close(fd)
	if _, err := unix.Write(fd, []byte(value)); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
