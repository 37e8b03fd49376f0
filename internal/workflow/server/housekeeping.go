package server

import (
	"context"
	"errors"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
)

const (
	sweepEvery   = time.Minute
	collectEvery = time.Hour
)

// keepHouse removes what is past its retention, and what no invocation needs, until ctx ends.
func (s *Server) keepHouse(ctx context.Context) {
	interval := sweepEvery
	if s.Retention > 0 {
		interval = min(max(s.Retention/2, time.Second), sweepEvery)
	}
	var collectedAt time.Time
	for ctx.Err() == nil {
		err := errors.Join(s.expire(ctx), s.Runner.SweepSandboxes(ctx, s.Store))
		if time.Since(collectedAt) > collectEvery {
			collectedAt = time.Now()
			err = errors.Join(err, workflow.CollectCode(ctx, s.Store))
		}
		if err != nil && ctx.Err() == nil {
			s.Log.Error("cannot remove what is no longer needed; will try again", "error", err)
		}
		sleep(ctx, interval)
	}
}

func (s *Server) expire(ctx context.Context) error {
	if s.Retention == 0 {
		return nil
	}
	count, err := s.Runner.Expire(ctx, s.Store, time.Now().Add(-s.Retention))
	if count > 0 {
		s.Log.Info("removed invocations past their retention", "count", count)
	}
	return err
}
