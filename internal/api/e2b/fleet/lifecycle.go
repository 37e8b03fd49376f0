package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/templates"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// Kill ends a sandbox and deletes its files.
func (f *Fleet) Kill(ctx context.Context, who api.Principal, id string) error {
	return f.takeOwn(ctx, who, id, (*change).kill)
}

func (c *change) kill() error {
	c.setHalted(c.member, true) // first, so that a client whose stream is cut already finds it gone
	if err := c.Service.Remove(c.ctx, c.who, c.record.target()); err != nil {
		c.setHalted(c.member, c.record.Suspended)
		return err
	}
	return c.forget(c.member)
}

// Pause freezes a sandbox, or without keepMemory ends its processes. It does not expire while it is paused.
func (f *Fleet) Pause(ctx context.Context, who api.Principal, id string, keepMemory bool) error {
	return f.takeOwn(ctx, who, id, func(c *change) error {
		if c.record.Suspended && !c.isRunning() {
			return api.Errorf(ErrConflict, "sandbox %q is already paused", id)
		}
		return c.pause(keepMemory)
	})
}

// pause writes the record first. If the server dies before the sandbox is frozen, the next one finds it running.
func (c *change) pause(keepMemory bool) error {
	before := c.record
	c.record.Suspended = true
	err := c.commit("paused")
	switch {
	case err != nil:
		return err
	case !keepMemory:
		err = c.Service.StopWithin(c.ctx, c.who, c.record.target(), 0)
	case c.isRunning():
		err = c.Service.Pause(c.ctx, c.who, c.record.target())
	}
	if err != nil {
		return errors.Join(err, c.save(c.member, before))
	}
	return nil
}

// Connect makes sure that a sandbox runs for at least the timeout. With reboot, a paused one loses its processes.
func (f *Fleet) Connect(
	ctx context.Context, who api.Principal, id string, timeout time.Duration, reboot bool,
) (record Record, wasPaused bool, err error) {
	if err := checkTimeout(timeout); err != nil {
		return record, false, err
	}
	err = f.takeOwn(ctx, who, id, func(c *change) error {
		record = c.record
		wasPaused = !c.isRunning()
		if wasPaused || c.record.Suspended {
			return c.resume(timeout, reboot && wasPaused)
		}
		if time.Until(c.record.EndAt) >= timeout {
			return nil
		}
		return c.setTimeout(timeout)
	})
	return record, wasPaused, err
}

func (c *change) resume(timeout time.Duration, reboot bool) error {
	target := c.record.target()
	event := "resumed"
	var err error
	switch {
	case c.isRunning() && !reboot: // the operator has resumed it
	case c.info.State == sandbox.StatePaused && !reboot:
		err = c.Service.Resume(c.ctx, c.who, target)
	default:
		event = "booted again, with its files and none of its processes"
		err = c.boot()
	}
	if err != nil {
		return err
	}
	c.record.Suspended = false
	c.record.EndAt = templates.Now().Add(timeout)
	return c.commit(event)
}

func (c *change) boot() error {
	target := c.record.target()
	if err := c.Service.StopWithin(c.ctx, c.who, target, 0); err != nil {
		return err
	}
	if err := c.Service.Revive(c.ctx, c.who, target); err != nil {
		return err
	}
	// A start command that has broken must not lock a client out of its files.
	if err := c.record.Recipe.Launch(c.ctx, c.Service, c.who, target); errors.Is(err, sandbox.ErrInvalid) {
		c.record.note(err.Error())
	} else if err != nil {
		return err
	}
	return nil
}

// SetTimeout makes a sandbox end that long from now, which may be sooner than it would have.
func (f *Fleet) SetTimeout(ctx context.Context, who api.Principal, id string, timeout time.Duration) error {
	if err := checkTimeout(timeout); err != nil {
		return err
	}
	return f.takeOwn(ctx, who, id, func(c *change) error {
		if err := c.mustRun(); err != nil {
			return err
		}
		return c.setTimeout(timeout)
	})
}

func (c *change) setTimeout(timeout time.Duration) error {
	c.record.Suspended = false
	c.record.EndAt = templates.Now().Add(timeout)
	return c.save(c.member, c.record)
}

// SetNetwork replaces a sandbox's rules for outbound traffic.
func (f *Fleet) SetNetwork(ctx context.Context, who api.Principal, id string, network Network) error {
	return f.takeOwn(ctx, who, id, func(c *change) error {
		network.PublicTraffic = c.record.Network.PublicTraffic
		return c.setNetwork(network)
	})
}

func (c *change) setNetwork(network Network) error {
	rules, err := network.rules()
	if err != nil {
		return err
	}
	if err := c.Service.SetNetworkRules(c.ctx, c.who, c.record.target(), rules); err != nil {
		return err
	}
	c.record.Network = network
	c.record.Policy = c.Policy
	return c.commit("network rules set")
}

// Resize changes a sandbox's limits while its processes run on. A zero keeps what it has.
func (f *Fleet) Resize(
	ctx context.Context, who api.Principal, id string, memory units.Size, cpus float64, pids int,
) (limits sandbox.Limits, err error) {
	err = f.takeOwn(ctx, who, id, func(c *change) (err error) {
		limits, err = c.Service.Resize(c.ctx, c.who, c.record.target(), memory, cpus, pids)
		if err != nil {
			return err
		}
		const event = "limits set to %v of memory, %v CPUs and %d pids"
		return c.commit(fmt.Sprintf(event, units.Bytes(limits.MemoryBytes), limits.CPUs, limits.Pids))
	})
	return limits, err
}
