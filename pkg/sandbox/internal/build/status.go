package build

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// State is what the kernel says of a build at one moment. Package sandbox describes each.
type State string

// The states of a build.
const (
	Running State = "running"
	Paused  State = "paused"
	Stopped State = "stopped"
	Expired State = "expired"
	Dead    State = "dead"
)

// HasProcesses is true of Running and Paused.
func (state State) HasProcesses() bool { return state == Running || state == Paused }

// Expired reports whether the build is past its lifetime.
func (b *Build) Expired() bool {
	lifetime := b.Record.Settings.MaxLifetime
	return lifetime > 0 && time.Since(b.Record.CreatedAt) >= lifetime
}

// State asks the kernel.
func (b *Build) State() State {
	if b.Expired() {
		return Expired
	}
	// Both looks go to one opening of the status file, which stays that of one start.
	file, err := os.Open(b.path(agentclient.StatusFile))
	if err != nil {
		return stateWithoutStatus(err)
	}
	defer file.Close()
	state := stateIn(file)
	if state != Running || !b.Resources().Cgroup.Frozen() {
		return state
	}
	// Ending a sandbox freezes it too, but changes its status first.
	state = stateIn(file)
	if state != Running {
		return state
	}
	return Paused
}

// NotRunning is the error of a call that a state does not allow.
func (b *Build) NotRunning(state State) error {
	switch state {
	case Stopped:
		return errkind.Errorf(errkind.ErrNotRunning, "sandbox %q is stopped; "+
			"the next `nativesandbox exec` or `create` starts it", b.Name())
	case Expired:
		return errkind.Errorf(errkind.ErrNotRunning, "sandbox %q is past its lifetime; "+
			"`nativesandbox create %[1]s` rebuilds it with all its files", b.Name())
	}
	return errkind.Errorf(errkind.ErrNotRunning, "sandbox %q is dead, after a reboot or a killed agent; "+
		"`nativesandbox create %[1]s` rebuilds it with all its files", b.Name())
}

// agentState goes by the status file alone, so it is never Paused.
func (f folder) agentState() State {
	file, err := os.Open(f.path(agentclient.StatusFile))
	if err != nil {
		return stateWithoutStatus(err)
	}
	defer file.Close()
	return stateIn(file)
}

func stateWithoutStatus(openErr error) State {
	if errors.Is(openErr, fs.ErrNotExist) {
		return Dead
	}
	return Running // unknown must not cost it its overlay; whatever comes next meets the same error
}

// stateIn reads an open status file.
func stateIn(file *os.File) State {
	alive := records.IsLocked(file) // first: an agent writes why it ends before it unlocks the file
	switch agentclient.ReadStatus(file) {
	case agentproto.StatusRunning:
		if alive {
			return Running
		}
	case agentproto.StatusIdle, agentproto.StatusStopped:
		return Stopped
	case agentproto.StatusExpired:
		return Expired
	}
	return Dead
}

// newStatus returns the locked status file of a new start. Commands of the last one keep theirs.
func (f folder) newStatus() (*os.File, error) {
	draft := f.path(agentclient.StatusFile + ".draft")
	file, err := os.OpenFile(draft, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = file.Write([]byte{byte(agentproto.StatusStopped)})
	if err == nil {
		err = records.HoldLock(file)
	}
	if err == nil {
		err = os.Rename(draft, f.path(agentclient.StatusFile))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Mark tells running commands why they are about to end. A sandbox that has already ended keeps its reason.
func (f folder) Mark(why agentproto.Status) error {
	file, err := os.OpenFile(f.path(agentclient.StatusFile), os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if records.IsLocked(file) && agentclient.ReadStatus(file) == agentproto.StatusRunning {
		_, err = file.WriteAt([]byte{byte(why)}, 0)
	}
	if errors.Is(err, syscall.ENOSPC) && why != agentproto.StatusStopped {
		return nil // a full copy-on-write disk must not keep rm from freeing it
	}
	return err
}
