package api

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

// Create makes a sandbox, or reuses the one of that name if it meets or exceeds the spec.
func (s *Service) Create(ctx context.Context, who Principal, spec sandbox.Spec) (Created, error) {
	if err := who.mayManage(); err != nil {
		return Created{}, err
	}
	sb, err := s.manager.Create(ctx, spec)
	if err != nil {
		return Created{}, err
	}
	return describeCreated(sb), nil
}

func describeCreated(sb *sandbox.Sandbox) Created {
	action, reason := sb.Outcome()
	info := redact(sb.Info(), NoValues)
	return Created{
		Name:     info.Name,
		Action:   action,
		Reason:   reason,
		ID:       info.ID,
		Limits:   info.Limits,
		Ports:    info.Ports,
		Info:     info,
		OldFiles: sb.OldFiles(),
	}
}

// Temporary makes a throwaway sandbox. Keep the target until you pass it to Remove, since it holds the sandbox.
func (s *Service) Temporary(ctx context.Context, who Principal, spec sandbox.Spec) (Target, error) {
	if err := who.mayManage(); err != nil {
		return Target{}, err
	}
	sb, err := s.manager.Temporary(ctx, spec)
	if err != nil {
		return Target{}, err
	}
	return Target{Name: sb.Name(), ID: sb.ID(), handle: sb}, nil
}

// Update changes a sandbox's settings while its processes run on.
func (s *Service) Update(ctx context.Context, who Principal, target Target, changes sandbox.Changes) (Updated, error) {
	var info sandbox.Info
	err := s.manage(ctx, who, target, func(sb *sandbox.Sandbox) error {
		if err := sb.Update(ctx, changes); err != nil {
			return err
		}
		info = sb.Info()
		return nil
	})
	return Updated{
		Name:          info.Name,
		ID:            info.ID,
		State:         info.State,
		Limits:        info.Limits,
		Ports:         info.Ports,
		IdleTimeoutMs: info.IdleTimeoutMs,
		MaxLifetimeMs: info.MaxLifetimeMs,
		Info:          redact(info, NoValues),
	}, err
}

// Prepare does a preparation, unless it is nil, on a sandbox that already runs.
func (s *Service) Prepare(ctx context.Context, who Principal, target Target, preparation *sandbox.Preparation) error {
	return s.own(ctx, who, target, func(sb *sandbox.Sandbox) error {
		if preparation == nil {
			return nil
		}
		return preparation.Do(ctx, sb)
	})
}
