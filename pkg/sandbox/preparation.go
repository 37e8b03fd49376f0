package sandbox

import (
	"context"
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
)

// Preparation writes the files that a new sandbox is to start with. A warm pool does it to its spares ahead of time.
type Preparation struct {
	// Key is the same for preparations that write the same files, and differs otherwise.
	Key string
	// Do may make file calls only, and must not depend on the sandbox's name, limits or variables.
	// A spare in which it ran a command is never handed out. The handle is good until Do returns.
	Do func(context.Context, *Sandbox) error
}

// provideCold is provide, with the preparation of a sandbox that is new. If that fails, the sandbox is removed.
func (m *Manager) provideCold(ctx context.Context, want request, temporary bool) (*Sandbox, error) {
	sb, err := m.provide(ctx, want, temporary)
	if err != nil || want.Preparation == nil || sb.action != Created {
		return sb, err
	}
	if err := sb.prepare(ctx, want.Preparation); err != nil {
		return nil, errors.Join(err, sb.Remove(context.WithoutCancel(ctx)))
	}
	return sb, nil
}

// prepare asks the agent for the root once, and not at each of the many file calls.
func (s *Sandbox) prepare(ctx context.Context, p *Preparation) error {
	var doErr error
	err := s.onFiles(ctx, "/", writing, func(root confined.Root, _ string) error {
		holding := *s
		holding.heldRoot = &root
		doErr = p.Do(ctx, &holding)
		return nil
	})
	return errors.Join(err, doErr)
}
