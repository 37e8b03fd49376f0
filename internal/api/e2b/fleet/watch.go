package fleet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/ids"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/stored"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// watchInterval is how often each sandbox is measured, and checked for what the operator did to it.
const watchInterval = 5 * time.Second

// restPerLook lengthens that on a host with very many, so that looking takes a small share of one core.
const restPerLook = 20

// Open takes over the sandboxes of the last server. Those whose time ran out meanwhile end at once.
func Open(ctx context.Context, options Options) (*Fleet, error) {
	f := &Fleet{Options: options, members: map[string]*member{}, creating: map[idempotentCall]chan struct{}{}}
	records, err := stored.ReadAll[Record](filepath.Join(f.Dir, "sandboxes"))
	if err != nil {
		return nil, err
	}
	if err := f.removeUnrecorded(ctx, records); err != nil {
		return nil, err
	}
	for _, record := range records {
		m := f.add(record)
		if record.Policy == f.Policy {
			continue
		}
		if err := f.take(ctx, m, (*change).followPolicy); err != nil && !errors.Is(err, sandbox.ErrNotFound) {
			return nil, fmt.Errorf("apply the network policy to sandbox %s: %w", record.ID, err)
		}
	}
	return f, nil
}

// removeUnrecorded clears away what a killed server was creating, or building a template in.
func (f *Fleet) removeUnrecorded(ctx context.Context, records []Record) error {
	isRecorded := map[string]bool{}
	for _, record := range records {
		isRecorded[record.ID] = true
	}
	infos, err := f.Service.List(ctx, api.Operator(), api.NoValues)
	if err != nil {
		return err
	}
	for _, info := range infos {
		if ids.NodeOf(info.Name) != f.Node || info.Labels[api.TenantLabel] == "" || isRecorded[info.Name] {
			continue
		}
		if err := f.Service.Remove(ctx, api.Operator(), api.Named(info.Name)); err != nil {
			return err
		}
	}
	return nil
}

// followPolicy sets a sandbox's rules again, under a policy that has changed. If they no longer fit, it goes offline.
func (c *change) followPolicy() error {
	err := c.setNetwork(c.record.Network)
	if !errors.Is(err, sandbox.ErrInvalid) {
		return err
	}
	c.record.note(err.Error())
	return c.setNetwork(Network{AllowInternet: new(false), PublicTraffic: c.record.Network.PublicTraffic})
}

// Watch looks at every sandbox from time to time, until ctx ends.
func (f *Fleet) Watch(ctx context.Context) {
	rest := watchInterval
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		started := time.Now()
		for _, m := range f.allMembers() {
			f.look(ctx, m)
		}
		rest = max(watchInterval, min(time.Minute, restPerLook*time.Since(started)))
	}
}

func (f *Fleet) look(ctx context.Context, m *member) {
	record := f.recordOf(m)
	state, err := f.measure(ctx, m)
	isResumed := record.Suspended && state == sandbox.StateRunning
	if len(m.turn) == 0 && (errors.Is(err, sandbox.ErrNotFound) || isResumed || record.isOverdue()) {
		f.expire(m)
	}
}

func (r *Record) isOverdue() bool { return !r.Suspended && !time.Now().Before(r.EndAt) }

// expire ends or pauses a sandbox whose time is up. If that fails, the next look tries again.
func (f *Fleet) expire(m *member) {
	err := f.take(context.Background(), m, func(c *change) error {
		if c.record.Suspended && c.isRunning() {
			return c.resume(c.record.Timeout, false)
		}
		if !c.record.isOverdue() {
			return nil
		}
		action := "sandbox.kill"
		end := c.kill
		if c.record.AutoPause {
			action = "sandbox.pause"
			end = func() error { return c.pause(!c.record.PauseDropsMemory) }
		}
		if err := end(); err != nil {
			return err
		}
		c.audit(action, "timeout")
		return nil
	})
	if err != nil && !errors.Is(err, sandbox.ErrNotFound) {
		f.Log.Error("cannot end a sandbox whose time is up", "sandbox", f.recordOf(m).ID, "error", err)
	}
}

// audit is for a change that no call with a key asked for.
func (c *change) audit(action, cause string) {
	c.Log.Info("audit", "action", action, "tenant", c.record.Tenant, "target", c.record.ID, "cause", cause)
}
