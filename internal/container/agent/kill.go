package agent

import (
	"bytes"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Processes are frozen before they are killed one by one. Otherwise one could fork its way
// past the list, or see another die and act on it: a shell would run its next line.

// freezePatience bounds the wait for a freeze. A process that is slow to freeze,
// as in a wait for a disk, runs no more of its own code either.
const freezePatience = 100 * time.Millisecond

const (
	// reapPatience bounds the wait for killed processes, which a tracer in another command can keep from being reaped.
	reapPatience = time.Second
	// diskPatience is longer, because a process that frees a large file is slow to end.
	diskPatience = 10 * time.Second
)

// killAll kills a command's processes, and waits until they have gone.
func (g *commandCgroup) killAll() {
	for pause := 200 * time.Microsecond; g.kill(); pause = min(2*pause, 100*time.Millisecond) {
		time.Sleep(pause)
	}
}

// awaitEmpty waits, for a while, until processes that are ending have been reaped.
func (g *commandCgroup) awaitEmpty(patience time.Duration) {
	deadline := time.Now().Add(patience)
	for counter(g.pids, g.name+"/pids.current", "") > 0 && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}

// kill sends SIGKILL to every process, and reports whether there was one.
func (g *commandCgroup) kill() (found bool) {
	if len(g.processes()) == 0 {
		return false
	}
	g.killing.Lock()
	defer g.killing.Unlock()
	thaw := g.freeze(g.name)
	defer thaw()
	for _, pid := range g.processes() {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	return true
}

func (g *commandCgroup) processes() (pids []int) {
	for field := range bytes.FieldsSeq(read(g.pids, g.name+"/cgroup.procs")) {
		if pid, _ := strconv.Atoi(string(field)); pid > 1 {
			pids = append(pids, pid)
		}
	}
	return pids
}

// killWorkloads kills every process but the agent, which must exit next.
func (c *cgroups) killWorkloads() {
	c.killing.Lock() // for good, so that the exit leaves no command frozen
	if counter(c.pids, "pids.current", "") > 0 {
		c.setFrozen(c.pauseFile, true)
	}
	_ = syscall.Kill(-1, syscall.SIGKILL)
	c.setFrozen(c.pauseFile, false)
}

// freeze suspends a command's cgroup. Thaw it after a kill, since on v1 a frozen process does not die.
func (c *cgroups) freeze(name string) (thaw func()) {
	control := name + "/freezer.state"
	progress := control
	finished := "FROZEN"
	if c.unified {
		control = name + "/cgroup.freeze"
		progress = name + "/cgroup.events"
		finished = "frozen 1"
	}
	fd, err := unix.Openat(c.freezer, control, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return func() {} // the kill must go on
	}
	c.setFrozen(fd, true)
	deadline := time.Now().Add(freezePatience)
	for !bytes.Contains(read(c.freezer, progress), []byte(finished)) && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
	return func() {
		c.setFrozen(fd, false)
		unix.Close(fd)
	}
}

// setFrozen writes to a cgroup's freezer.state or cgroup.freeze.
func (c *cgroups) setFrozen(control int, frozen bool) {
	var state string
	switch {
	case c.unified && frozen:
		state = "1"
	case c.unified:
		state = "0"
	case frozen:
		state = "FROZEN"
	default:
		state = "THAWED"
	}
	_, _ = syscall.Pwrite(control, []byte(state), 0)
}

// frozen reports whether the sandbox is paused.
func (c *cgroups) frozen() bool {
	var state [1]byte
	_, _ = syscall.Pread(c.pauseFile, state[:], 0)
	return state[0] == '1' || state[0] == 'F'
}
