package build

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"github.com/nativesandbox/nativesandbox/internal/container/quota"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"golang.org/x/sys/unix"
)

// launcher is a running nativesandbox-launcher.
type launcher struct {
	process  *os.Process
	pipe     *os.File         // its stdin and stdout
	control  *agentproto.Conn // to the agent that it starts
	stderr   bytes.Buffer     // to be read once exited is closed
	exited   chan struct{}
	launched bool
}

func (h *Host) startLauncher(held records.Lock) (*launcher, error) {
	return h.startLauncherFor(launch.Launch, held)
}

// startLauncherFor starts it, in namespaces of its own, for one of the jobs that package launch names.
func (h *Host) startLauncherFor(job string, held records.Lock) (*launcher, error) {
	path, err := h.helper("nativesandbox-launcher")
	if err != nil {
		return nil, err
	}
	pipe, theirPipe, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirPipe.Close()
	control, theirControl, err := socketPair()
	if err != nil {
		pipe.Close()
		return nil, err
	}
	defer theirControl.Close()
	l := &launcher{pipe: pipe.File, control: control, exited: make(chan struct{})}
	cmd := exec.Command(path, job)
	cmd.Stdin, cmd.Stdout = theirPipe, theirPipe
	cmd.Stderr = &l.stderr
	cmd.ExtraFiles = []*os.File{theirControl, held.File}
	cmd.Dir = "/"
	cmd.Env = []string{"GOMAXPROCS=1", "GOGC=off"} // it lives for milliseconds
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: syscall.CLONE_NEWNS}
	remedy := "root needs CAP_SYS_ADMIN, which in a container takes --privileged"
	if os.Geteuid() != 0 {
		remedy = "`nativesandbox doctor` says how to allow user namespaces"
	}
	if err := userns.Start(cmd); err != nil {
		pipe.Close()
		control.Close()
		return nil, errkind.Errorf(errkind.ErrUnsupported, "start the launcher in new namespaces: %v; %s", err, remedy)
	}
	l.process = cmd.Process
	go func() {
		_ = cmd.Wait()
		close(l.exited)
	}()
	return l, nil
}

// socketPair returns our end, and the blocking end that a child takes.
func socketPair() (*agentproto.Conn, *os.File, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return agentproto.NewConn(fds[0]), os.NewFile(uintptr(fds[1]), "socket"), nil
}

func (l *launcher) send(plan launch.Plan[*rootfs.Plan]) error {
	plan.Quotas = quota.Sysctls() // without root, the launcher is in a user namespace that hides the caller's
	plan.OneID = !userns.HasManyIDs()
	if err := json.NewEncoder(l.pipe).Encode(plan); err != nil {
		return l.died(err)
	}
	return nil
}

// wait returns the agent's pid.
func (l *launcher) wait(ctx context.Context) (int, error) {
	defer context.AfterFunc(ctx, func() { l.pipe.Close() })()
	var outcome launch.Outcome
	err := json.NewDecoder(io.LimitReader(l.pipe, agentproto.MaxMessage)).Decode(&outcome)
	switch {
	case ctx.Err() != nil:
		return 0, ctx.Err()
	case err != nil:
		return 0, l.died(err)
	case outcome.Unsupported:
		return 0, errkind.Errorf(errkind.ErrUnsupported, "%s", outcome.Error)
	case outcome.Invalid:
		return 0, errkind.Errorf(errkind.ErrInvalid, "%s", outcome.Error)
	case outcome.Error != "":
		return 0, errors.New(outcome.Error)
	}
	l.launched = true
	return outcome.PID, nil
}

var errAgentEnded = errors.New("the sandbox's agent ended as it started; " +
	"try again, and if it ends again run `nativesandbox doctor`")

// blameAgent replaces the error of a step that failed only because the agent had ended.
func (l *launcher) blameAgent(err error) error {
	<-l.exited          // it has the agent's end of the socket too
	const closing = 100 // ms; a dying process loses its namespaces and its files at different moments
	hangUp := []unix.PollFd{{Fd: int32(agentproto.Descriptor(l.control.File))}}
	if n, _ := unix.Poll(hangUp, closing); n <= 0 {
		return err
	}
	return errAgentEnded
}

func (l *launcher) died(err error) error {
	l.kill()
	said, _, _ := strings.Cut(l.stderr.String(), "\n")
	return fmt.Errorf("the launcher died (%w) saying %q; try again, or install nativesandbox again", err, said)
}

func (l *launcher) kill() {
	_ = l.process.Kill()
	<-l.exited
}

// close waits for a launcher that failed, so that nothing is made while the build is undone.
func (l *launcher) close() {
	if !l.launched {
		l.kill()
	}
	l.pipe.Close()
	if l.control != nil {
		l.control.Close()
	}
}

// askLauncher runs a job that takes one message and answers with one file.
func (h *Host) askLauncher(
	ctx context.Context, held records.Lock, job string, message any, sent ...*os.File,
) (*os.File, error) {
	helper, err := h.startLauncherFor(job, held)
	if err != nil {
		return nil, err
	}
	defer helper.close()
	defer context.AfterFunc(ctx, helper.kill)()
	if err := helper.control.Send(message, sent...); err != nil {
		return nil, helper.died(err)
	}
	var outcome launch.Outcome
	files, err := helper.control.Receive(&outcome)
	if err != nil {
		return nil, helper.died(err)
	}
	if len(files) != 1 {
		agentproto.CloseAll(files)
		return nil, errors.New(outcome.Error)
	}
	return files[0], nil
}
