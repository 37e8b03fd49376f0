package agent

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// startCommand starts a real process, which a folder of plain files lists until it has ended.
func startCommand(t *testing.T, args ...string) (*command, cgroupFolder) {
	process := exec.CommandContext(t.Context(), args[0], args[1:]...)
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := process.Start(); err != nil {
		t.Fatal(err)
	}
	folder := newCgroupFolder(t, v2)
	folder.write("job/cgroup.procs", strconv.Itoa(process.Process.Pid)+"\n")
	folder.write("job/cgroup.freeze", "")
	folder.write("job/cgroup.events", "frozen 1\n")
	c := &command{pid: process.Process.Pid, group: folder.command(), exited: make(chan exit, 1), started: time.Now()}
	go func() {
		_ = process.Wait()
		_ = os.Remove(filepath.Join(folder.dir, "job/cgroup.procs"))
		state := process.ProcessState
		c.exited <- exit{status: state.Sys().(syscall.WaitStatus), usage: *state.SysUsage().(*syscall.Rusage)}
	}()
	return c, folder
}

func TestAnEndingHasTheCommandsStatusAndWhatItRanInto(t *testing.T) {
	c, folder := startCommand(t, "sh", "-c", "exit 3")
	folder.write("job/pids.events", "max 1\n")
	ending := c.supervise(nil, 0)
	expect(t, "status", ending.Status.ExitStatus(), 3)
	expect(t, "timed out or killed", ending.TimedOut || ending.Killed, false)
	expect(t, "hit the pids limit", ending.PidsLimitHit, true)
	expect(t, "has a peak without memory.peak", ending.PeakMemory > 0, true)
}

func TestForksThatWereRefusedEarlierAreNotTheCommands(t *testing.T) {
	c, folder := startCommand(t, "true")
	folder.write("pids.events", "max 4\n")
	c.refused = 4
	expect(t, "hit the pids limit", c.supervise(nil, 0).PidsLimitHit, false)
}

func TestATimeoutKillsTheCommandAndThawsItsCgroup(t *testing.T) {
	c, folder := startCommand(t, "sleep", "60")
	ending := c.supervise(nil, time.Millisecond)
	expect(t, "timed out", ending.TimedOut, true)
	expect(t, "signal", ending.Status.Signal(), syscall.SIGKILL)
	expect(t, "cgroup.freeze", string(read(folder.freezer, "job/cgroup.freeze")), "0")
}

func TestTheHostEndsACommand(t *testing.T) {
	for name, test := range map[string]struct {
		control *agentproto.Control
		killed  bool
		signal  syscall.Signal
	}{
		"by a kill":     {&agentproto.Control{Kill: true}, true, syscall.SIGKILL},
		"by a signal":   {&agentproto.Control{Signal: syscall.SIGTERM}, false, syscall.SIGTERM},
		"by hanging up": {nil, true, syscall.SIGKILL},
	} {
		c, _ := startCommand(t, "sleep", "60")
		controls := make(chan agentproto.Control, 1)
		if test.control == nil {
			close(controls)
		} else {
			controls <- *test.control
		}
		ending := c.supervise(controls, 0)
		expect(t, name+": killed", ending.Killed, test.killed)
		expect(t, name+": signal", ending.Status.Signal(), test.signal)
	}
}

func TestTheAgentAndProcessesOfOtherNamespacesAreNeverListedForAKill(t *testing.T) {
	folder := newCgroupFolder(t, v1)
	folder.write("job/cgroup.procs", "0\n1\n")
	expect(t, "listed", len(folder.command().processes()), 0)
}
