package agent

import (
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// update takes the part of a change of settings that only the agent can carry out.
func (a *agent) update(update *agentproto.Update) error {
	if !a.cgroups.unified {
		if err := rewrite(agentproto.CPUMaxFD, update.CPUMax); err != nil {
			return fmt.Errorf("show the CPU limit: %w", err)
		}
	}
	if err := a.cgroups.setLimits(update.Limits); err != nil {
		return fmt.Errorf("show commands their limits: %w", err)
	}
	if err := a.cgroups.writeMeminfo(agentproto.MeminfoFD); err != nil {
		return err
	}
	if err := a.cgroups.showOnlineCPUs(); err != nil {
		return err
	}
	a.setDeadlines(update.IdleTimeout, update.Lifetime)
	return nil
}

// rewrite puts one line in a file that stands in for one of the kernel's. A reader never finds it empty.
func rewrite(file int, text string) error {
	line := []byte(text + "\n")
	if _, err := unix.Pwrite(file, line, 0); err != nil {
		return err
	}
	return unix.Ftruncate(file, int64(len(line)))
}
