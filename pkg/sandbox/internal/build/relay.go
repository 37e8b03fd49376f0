package build

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"github.com/nativesandbox/nativesandbox/internal/container/loopback"
	"github.com/nativesandbox/nativesandbox/internal/container/relayproto"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
)

// The files of a start that has a relay or a restriction.
const (
	relaySocket = "relay.sock"
	// relayReadyFile is there while the relay has all that the record asks of it.
	relayReadyFile = "relay.ready"
	// restrictedFile is there from before the first restriction, which each later change must then replace.
	restrictedFile = "restricted"
)

// relayTimeout is far above what a request takes, and frees the name if the relay hangs.
const relayTimeout = 20 * time.Second

var errNoRelay = errors.New("the relay is gone")

// askRelay sends one request. If there is no relay, or it dies before it answers, the error is errNoRelay.
func (f folder) askRelay(ctx context.Context, request relayproto.Request, files ...*os.File) (relayproto.State, error) {
	var state relayproto.State
	conn, err := agentclient.DialAt(f.dir, relaySocket)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return state, errNoRelay
	} else if err != nil {
		return state, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, relayTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	request.Version = relayproto.Version
	err = conn.Send(request, files...)
	if err == nil {
		files, err = conn.Receive(&state)
		agentproto.CloseAll(files)
	}
	const remedy = "`nativesandbox stop` ends it, and the next command starts another"
	switch {
	case ctx.Err() != nil:
		return state, fmt.Errorf("wait for the sandbox's relay: %w; %s", ctx.Err(), remedy)
	case errors.Is(err, syscall.E2BIG):
		return state, errkind.Errorf(errkind.ErrInvalid, "the secrets and the trusted certificates are too large")
	case err != nil:
		return state, errNoRelay
	case state.Failure != "":
		return state, fmt.Errorf("the sandbox's relay failed: %.300q; %s", state.Failure, remedy)
	}
	return state, nil
}

// findRelay returns the state of the relay. If there is none it starts one, or returns errNoRelay if none is needed.
func (b *Build) findRelay(ctx context.Context) (relayproto.State, error) {
	state, err := b.askRelay(ctx, relayproto.Request{})
	if !errors.Is(err, errNoRelay) || !b.Record.Settings.NeedsRelay() {
		return state, err
	}
	if err := b.startRelay(ctx); err != nil {
		return state, fmt.Errorf("start the relay of sandbox %q: %w", b.Name(), err)
	}
	state, err = b.askRelay(ctx, relayproto.Request{})
	if errors.Is(err, errNoRelay) {
		return state, errkind.Errorf(errkind.ErrUnsupported, "nativesandbox-relay ended as it started; "+
			"install all of nativesandbox again, and check the host with `nativesandbox doctor`")
	}
	return state, err
}

// startRelay works before the agent is committed, since connections wait in its socket's queue until then.
// If it never is, that queue closes and the relay ends.
func (b *Build) startRelay(ctx context.Context) error {
	program, err := b.host.helper("nativesandbox-relay")
	if err != nil {
		return err
	}
	owner, err := b.host.Owner()
	if err != nil {
		return err
	}
	agent, err := agentclient.DialAt(b.dir, agentclient.SocketFile)
	if err != nil {
		return err
	}
	defer agent.Close()
	if err := agent.Send(loopback.Request(false)); err != nil {
		return err
	}
	if err := os.RemoveAll(b.path(relaySocket)); err != nil {
		return err
	}
	listener, err := agentclient.ListenAt(b.dir, relaySocket)
	if err != nil {
		return err
	}
	defer listener.Close()

	// The agent's ids belong to no user of the host, and to no workload.
	uid, gid := strconv.Itoa(owner.UID+launch.AgentID), strconv.Itoa(owner.GID+launch.AgentID)
	cmd := exec.Command(program, "-uid", uid, "-gid", gid)
	cmd.Dir = "/"
	cmd.Env = []string{"GOMAXPROCS=1"}
	cmd.ExtraFiles = []*os.File{listener, agent.File}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	err = b.Resources().Cgroup.Adopt(ctx, cmd.Process.Pid)
	if err != nil {
		_ = cmd.Process.Kill()
	}
	go func() { _ = cmd.Wait() }()
	return err
}

// syncRelay brings the published ports and the restriction to those of the record. It goes by what the sandbox has,
// so it also finishes what a killed call began. The name's lock is held.
func (b *Build) syncRelay(ctx context.Context, agentPID int) error {
	if err := b.markRelayUnready(); err != nil {
		return err
	}
	published, err := b.syncPorts(ctx)
	if err != nil {
		return err
	}
	if err := b.syncEgress(ctx, agentPID); err != nil || !published {
		return err
	}
	return b.markRelayReady()
}

func (b *Build) markRelayUnready() error { return os.RemoveAll(b.path(relayReadyFile)) }

func (b *Build) markRelayReady() error { return os.WriteFile(b.path(relayReadyFile), nil, 0o600) }

// setUpRelay is syncRelay for a start. A rehearsal only proves that the ports are free.
func (b *Build) setUpRelay(ctx context.Context, agentPID int, mode startMode) error {
	want := b.Record.Settings
	switch {
	case !want.NeedsRelay() && len(want.DenyNet) == 0 && len(want.Secrets) == 0:
		return nil
	case mode == rehearsal:
		return b.checkPortsAreFree(b.portsOfOtherBuilds(ctx))
	}
	return b.syncRelay(ctx, agentPID)
}

// relayIsCurrent costs nothing for a sandbox that needs no relay. One that does not run needs none yet.
func (b *Build) relayIsCurrent() bool {
	if !b.Record.Settings.NeedsRelay() || b.agentState() != Running {
		return true
	}
	conn, err := agentclient.DialAt(b.dir, relaySocket)
	if err != nil {
		return false
	}
	conn.Close()
	return exists(b.path(relayReadyFile))
}

// repairRelay starts one in place of a relay that has died, and finishes the work of a killed call.
// The name's lock is held, and no update is pending.
func (b *Build) repairRelay(ctx context.Context) error {
	if b.relayIsCurrent() {
		return nil
	}
	// A rebuild that was killed may have left the build before this one running, with its ports.
	if _, err := b.host.RemoveLeftovers(ctx, b.Entry, b.Record, agentproto.StatusRebuilt); err != nil {
		return err
	}
	agent, live := b.liveAgent()
	if !live {
		return nil // the call that follows finds that out
	}
	return b.unlessEnded(b.syncRelay(ctx, agent.PID))
}

// refreshRelay is repairRelay for a caller that holds no lock.
func (b *Build) refreshRelay(ctx context.Context) error {
	if b.relayIsCurrent() {
		return nil
	}
	held, err := b.Lock(ctx)
	if err != nil {
		return err
	}
	defer held.Release()
	if err := b.FinishUpdate(ctx, held); err != nil {
		return err
	}
	return Classify(b.Refreshed().repairRelay(ctx))
}

// flushRelay lets what a command has just written reach its host, before the relay ends with the sandbox.
func (f folder) flushRelay(ctx context.Context) {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, _ = f.askRelay(ctx, relayproto.Request{Flush: true}) // it is about to be killed in any case
}

// relayRefusals returns how much the relay has refused, or 0 if it does not say.
func (b *Build) relayRefusals() int64 {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	state, _ := b.askRelay(ctx, relayproto.Request{})
	return state.Blocked
}
