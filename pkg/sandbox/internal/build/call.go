package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

// Call sends a request, and wakes the sandbox if it has stopped. A running one needs no lock.
// The build must be Current.
func (b *Build) Call(ctx context.Context, request agentproto.Request, files []*os.File) (*agentclient.Call, error) {
	c, err := b.tryCall(ctx, request, files)
	if err == nil && c.Reply.Failure == agentproto.FailedPaused && c.Status() == agentproto.StatusRunning {
		c.Close() // a snapshot may be holding it still, and that ends before the lock is free
	} else if !errors.Is(err, agentclient.ErrUnheard) {
		return c, err
	}
	held, err := b.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	c, err = b.callLocked(ctx, held, request, files)
	return c, Classify(err)
}

func (b *Build) callLocked(
	ctx context.Context, held records.Lock, request agentproto.Request, files []*os.File,
) (*agentclient.Call, error) {
	b = b.Refreshed()  // a start must have the settings of the last update
	const attempts = 3 // a short idle timeout can stop it again before the request arrives
	for range attempts {
		c, err := b.tryCall(ctx, request, files)
		if !errors.Is(err, agentclient.ErrUnheard) {
			return c, err
		}
		if state := b.State(); state != Stopped {
			return nil, b.NotRunning(state)
		}
		if b.Record.Temporary && b.host.ownershipOf(b.ID) == nil {
			return nil, errkind.Errorf(errkind.ErrNotRunning, "throwaway sandbox %q has stopped, and only the process "+
				"that made it can start it", b.Name())
		}
		if err := b.wake(ctx, held); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("sandbox %q stops as soon as it starts; "+
		"give it a longer idle timeout with `nativesandbox update`", b.Name())
}

// tryCall is Call that starts nothing.
func (b *Build) tryCall(ctx context.Context, request agentproto.Request, files []*os.File) (*agentclient.Call, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if b.Expired() {
		return nil, agentclient.ErrUnheard
	}
	c, err := agentclient.Send(ctx, b.dir, request, files)
	if errors.Is(err, errkind.ErrVersion) {
		return nil, errkind.Errorf(errkind.ErrVersion, "sandbox %q runs the agent of another release; "+
			"run `nativesandbox stop %[1]s`, and the next command starts it with all its files", b.Name())
	}
	return c, err
}

// OpenRoot returns the sandbox's root folder, opened with O_PATH. It wakes a
// stopped sandbox, which then does not idle until release, which closes root.
func (b *Build) OpenRoot(ctx context.Context) (root *os.File, release func(), err error) {
	b, err = b.Current(ctx)
	if err != nil {
		return nil, nil, err
	}
	c, err := b.Call(ctx, agentproto.Request{Op: agentproto.OpHold}, nil)
	if err != nil {
		return nil, nil, err
	}
	hold, err := agentclient.HoldOf(c)
	if err != nil {
		return nil, nil, err
	}
	return hold.Root, hold.Release, nil
}

// KeepAwake restarts the idle clock and keeps the sandbox from idling until the hold is released.
// It does not start a stopped sandbox.
func (b *Build) KeepAwake(ctx context.Context) (*agentclient.RootHold, error) {
	c, err := b.tryCall(ctx, agentproto.Request{Op: agentproto.OpHold}, nil)
	if err != nil {
		return nil, err
	}
	return agentclient.HoldOf(c)
}

// AgentHas reports whether the running agent, which an earlier release may have started, has a feature.
func (b *Build) AgentHas(feature agentproto.Feature) bool {
	agent := b.Agent()
	return slices.Contains(agent.Features, feature)
}

// AgentTooOld is the error of a call that needs a feature which the agent lacks.
func (b *Build) AgentTooOld(toDo string) error {
	return errkind.Errorf(errkind.ErrVersion, "sandbox %q runs the agent of an earlier release, which cannot %s; "+
		"run `nativesandbox stop %[1]s`, and the next command starts it with all its files", b.Name(), toDo)
}

// StopIfIdleLocked asks the agent to end if it has been idle for long enough. The name's lock is held.
func (b *Build) StopIfIdleLocked(ctx context.Context, idleFor time.Duration) (bool, error) {
	if b.State() != Running {
		return false, nil
	}
	if !b.AgentHas(agentproto.FeatureStopIfIdle) {
		return false, b.AgentTooOld("tell whether it is idle")
	}
	answer, err := b.tryCall(ctx, agentproto.Request{Op: agentproto.OpStopIfIdle, IdleFor: idleFor}, nil)
	if err == nil {
		answer.Close()
		return false, nil
	}
	if !agentclient.IsGone(err) {
		return false, err
	}
	if b.State() != Stopped { // it expired or died meanwhile
		return false, nil
	}
	return true, Classify(b.Halt(context.WithoutCancel(ctx), agentproto.StatusStopped))
}
