package api

import (
	"context"
	"errors"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Stop ends a sandbox's processes and keeps its files.
func (s *Service) Stop(ctx context.Context, who Principal, target Target) error {
	return s.on(ctx, who, target, func(sb *sandbox.Sandbox) error { return sb.Stop(ctx) })
}

// StopWithin is Stop with another wait between SIGTERM and SIGKILL.
func (s *Service) StopWithin(ctx context.Context, who Principal, target Target, grace time.Duration) error {
	return s.on(ctx, who, target, func(sb *sandbox.Sandbox) error { return sb.StopWithin(ctx, grace) })
}

// Pause freezes a sandbox's processes.
func (s *Service) Pause(ctx context.Context, who Principal, target Target) error {
	return s.own(ctx, who, target, func(sb *sandbox.Sandbox) error { return sb.Pause(ctx) })
}

// Resume lets a paused sandbox run again.
func (s *Service) Resume(ctx context.Context, who Principal, target Target) error {
	return s.own(ctx, who, target, func(sb *sandbox.Sandbox) error { return sb.Resume(ctx) })
}

// Remove ends a sandbox and deletes it, workspace included.
func (s *Service) Remove(ctx context.Context, who Principal, target Target) error {
	if who.tenant != nil {
		return s.removeAsTenant(ctx, who, target)
	}
	if err := who.mayManage(); err != nil {
		return err
	}
	if target.ID == "" {
		return s.manager.Remove(ctx, target.Name) // this works on a damaged record too
	}
	return s.on(ctx, who, target, func(sb *sandbox.Sandbox) error { return sb.Remove(ctx) })
}

// StopIfIdle stops a sandbox that has been idle for that long, and says whether it did.
func (s *Service) StopIfIdle(ctx context.Context, who Principal, target Target, idleFor time.Duration) (bool, error) {
	return s.endIfIdle(ctx, who, target, func(sb *sandbox.Sandbox) (bool, error) { return sb.StopIfIdle(ctx, idleFor) })
}

// RetireIfIdle ends the lifetime of a sandbox that has no process, and says whether it did.
func (s *Service) RetireIfIdle(ctx context.Context, who Principal, target Target) (bool, error) {
	return s.endIfIdle(ctx, who, target, func(sb *sandbox.Sandbox) (bool, error) { return sb.RetireIfIdle(ctx) })
}

// endIfIdle passes over a sandbox whose agent, of an earlier release, cannot say if it is idle.
func (s *Service) endIfIdle(
	ctx context.Context, who Principal, target Target, end func(*sandbox.Sandbox) (bool, error),
) (ended bool, err error) {
	err = s.manage(ctx, who, target, func(sb *sandbox.Sandbox) (err error) {
		ended, err = end(sb)
		if errors.Is(err, sandbox.ErrVersion) {
			return nil
		}
		return err
	})
	return ended, err
}

// Sweep frees what stopped, expired and abandoned sandboxes hold.
func (s *Service) Sweep(ctx context.Context, who Principal) (sandbox.SweepReport, error) {
	if err := who.mayManage(); err != nil {
		return sandbox.SweepReport{}, err
	}
	return s.manager.Sweep(ctx)
}
