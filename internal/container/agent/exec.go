package agent

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
)

// command is a process that the host asked for, and all that it starts.
type command struct {
	pid     int
	group   *commandCgroup
	exited  chan exit
	started time.Time
	refused int64 // forks, before it started
	disk    diskState
}

// exec runs a command to its end. It returns an error only if the command never started.
func (a *agent) exec(conn *agentproto.Conn, request *agentproto.Request, files []*os.File) error {
	c, master, err := a.start(request, files)
	if err != nil {
		return err
	}
	var forHost []*os.File
	if master != nil {
		forHost = append(forHost, master)
	}
	_ = conn.Send(replyTo(nil), forHost...) // a host that has left shows as the end of its controls
	agentproto.CloseAll(forHost)

	controls := make(chan agentproto.Control)
	go receiveControls(conn, controls)
	_ = conn.Send(a.awaitEnding(c, controls, request.Timeout))
	for range controls {
	}
	c.group.release()
	return nil
}

// start starts a command in a cgroup of its own, and closes its files. master is nil without a terminal.
func (a *agent) start(request *agentproto.Request, files []*os.File) (c *command, master *os.File, err error) {
	a.isUnused.Store(false)
	if a.cgroups.frozen() {
		return nil, nil, failure{kind: agentproto.FailedPaused}
	}
	if request.Terminal {
		var terminal *os.File
		master, terminal, err = openTerminal(request.Rows, request.Columns)
		if err != nil {
			return nil, nil, fmt.Errorf("open a terminal: %w", err)
		}
		files = append([]*os.File{terminal, terminal, terminal}, files...)
	}
	group, err := a.cgroups.take()
	c = &command{group: group, exited: make(chan exit, 1), started: time.Now(), disk: a.diskGuard.beforeCommand()}
	if err == nil {
		c.refused = group.refusedForks()
		err = a.spawn(c, request, files)
	}
	agentproto.CloseAll(files)
	if err == nil {
		return c, master, nil
	}
	if master != nil {
		master.Close()
	}
	if group != nil {
		group.release()
	}
	return nil, nil, err
}

// awaitEnding supervises a command until it has ended.
func (a *agent) awaitEnding(c *command, controls <-chan agentproto.Control, timeout time.Duration) agentproto.Ending {
	ending := c.supervise(controls, timeout)
	ending.DiskFull = a.diskGuard.ended(c.disk, ending.Status)
	if ending.DiskFull {
		c.group.awaitEmpty(diskPatience) // a deleted file holds its space until the last process has let go of it
	}
	return ending
}

func receiveControls(conn *agentproto.Conn, controls chan<- agentproto.Control) {
	defer close(controls)
	for {
		var control agentproto.Control
		files, err := conn.Receive(&control)
		if err != nil {
			return
		}
		for _, file := range files {
			go discard(file)
		}
		controls <- control
	}
}

// discard keeps a background process from dying of SIGPIPE. It is slow on
// purpose, since this CPU time is outside the workloads' limit.
func discard(output *os.File) {
	defer output.Close()
	for buffer := make([]byte, 16<<10); ; time.Sleep(2 * time.Millisecond) {
		if _, err := output.Read(buffer); err != nil {
			return
		}
	}
}

func (c *command) supervise(controls <-chan agentproto.Control, timeout time.Duration) (ending agentproto.Ending) {
	var deadline <-chan time.Time
	if timeout > 0 {
		deadline = time.After(timeout - time.Since(c.started))
	}
	var ended exit
	var interrupted, reaped bool
	for !reaped && !ending.TimedOut && !ending.Killed {
		select {
		case ended = <-c.exited:
			reaped = true
		case <-deadline:
			ending.TimedOut = true
		case control, connected := <-controls:
			ending.Killed = control.Kill || !connected
			if control.Alone {
				_ = syscall.Kill(c.pid, control.Signal)
			} else if control.Signal != 0 {
				interrupted = interrupted || endsWork(control.Signal)
				_ = syscall.Kill(-c.pid, control.Signal)
			}
		}
	}
	ending.PidsLimitHit = c.group.refusedForks() > c.refused
	// The last case is Ctrl-C on a terminal, which the agent never sees.
	killsAll := !reaped || interrupted || ended.status.Signal() == syscall.SIGINT
	if killsAll {
		c.group.killAll()
	}
	if !reaped {
		ended = <-c.exited
	}
	if killsAll {
		c.group.awaitEmpty(reapPatience) // until then they count as processes, and the sandbox is not idle
	}
	ending.Status = ended.status
	ending.Duration = time.Since(c.started)
	c.group.measure(&ending)
	if ending.PeakMemory == 0 { // v2 has no memory.peak before Linux 5.19
		ending.PeakMemory = ended.usage.Maxrss << 10
	}
	return ending
}

func endsWork(signal syscall.Signal) bool {
	switch signal {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGKILL:
		return true
	}
	return false
}
