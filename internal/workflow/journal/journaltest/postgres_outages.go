package journaltest

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Restart ends the server and starts it again after a pause. SIGINT shuts it down, and SIGQUIT is as a crash.
func (p *Postgres) Restart(t testing.TB, signal syscall.Signal, pause time.Duration) {
	t.Helper()
	old := p.server
	if err := old.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
	<-p.ended
	time.Sleep(pause)
	p.server = &exec.Cmd{Path: old.Path, Args: old.Args, Dir: old.Dir, Env: old.Env, SysProcAttr: old.SysProcAttr}
	p.ended = runServer(t, p.server, p.url("postgres"))
}

// Freeze stops each process of the server for a time. Its connections stay open, and get no answer.
func (p *Postgres) Freeze(t testing.TB, duration time.Duration) {
	t.Helper()
	parent := p.server.Process
	if err := parent.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = parent.Signal(syscall.SIGCONT) }()
	// A parent that is stopped reaps no child, so these ids stay theirs.
	children, err := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", parent.Pid))
	if err != nil {
		t.Fatal(err)
	}
	for child := range strings.FieldsSeq(string(children)) {
		pid, _ := strconv.Atoi(child)
		_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have ended
		defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	}
	time.Sleep(duration)
}
