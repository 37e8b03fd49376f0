package agent

import (
	"errors"
	"fmt"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"golang.org/x/sys/unix"
)

// update takes the part of a change of settings that only the agent can carry out.
func (a *agent) update(update *agentproto.Update) error {
	if update.Hostname != "" {
		if err := a.takeName(update.Hostname); err != nil {
			return err
		}
	}
	if update.Hostname == "" || update.Limits != a.setup.Limits { // a spare shows those that it started with
		if err := a.showLimits(update); err != nil {
			return err
		}
	}
	a.setDeadlines(update.IdleTimeout, update.Lifetime)
	return nil
}

// takeName succeeds once, so that a spare has run nothing and serves one caller.
func (a *agent) takeName(hostname string) error {
	if !a.isUnused.Swap(false) {
		return errors.New("the sandbox is no unused spare")
	}
	return os.NewSyscallError("sethostname", unix.Sethostname([]byte(hostname)))
}

func (a *agent) showLimits(update *agentproto.Update) error {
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
	return a.cgroups.showOnlineCPUs()
}

// rewrite puts one line in a file that stands in for one of the kernel's. A reader never finds it empty.
func rewrite(file int, text string) error {
	line := []byte(text + "\n")
	if _, err := unix.Pwrite(file, line, 0); err != nil {
		return err
	}
	return unix.Ftruncate(file, int64(len(line)))
}
