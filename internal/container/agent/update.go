package agent

import (
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// update takes the part of a change of settings that only the agent can carry out.
func (a *agent) update(update *agentproto.Update) error {
	if !a.cgroups.unified {
		if err := showCPUMax(update.CPUMax); err != nil {
			return fmt.Errorf("show the CPU limit: %w", err)
		}
	}
	if err := a.cgroups.setLimits(update.Limits); err != nil {
		return fmt.Errorf("show commands their limits: %w", err)
	}
	if err := a.cgroups.writeMeminfo(agentproto.MeminfoFD); err != nil {
		return err
	}
	a.setDeadlines(update.IdleTimeout, update.Lifetime)
	return nil
}

// showCPUMax rewrites the copy that stands in for cpu.max on cgroup v1. A reader never finds it empty.
func showCPUMax(limit string) error {
	line := []byte(limit + "\n")
	if _, err := unix.Pwrite(agentproto.CPUMaxFD, line, 0); err != nil {
		return err
	}
	return unix.Ftruncate(agentproto.CPUMaxFD, int64(len(line)))
}
