package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const (
	// An invocation that sleeps or pauses for longer gives up its worker, and is replayed when it is due.
	longSleep  = 2 * time.Second
	maxCrashes = 3
)

// runIfDue does nothing if another server has the invocation, or has dealt with it since it was listed.
func (s *Server) runIfDue(ctx context.Context, t *turn, crashes int) error {
	claim, err := workflow.ClaimInvocation(ctx, s.Store, t.id, 0)
	if errors.Is(err, journal.ErrBusy) || errors.Is(err, journal.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	defer claim.Release()
	// An offer may be of a parent, or of an invocation that got a message here, which only other servers run.
	if !s.served.has(claim.Record.Workflow) {
		return nil
	}
	isDue, err := claim.IsDue(ctx)
	if err != nil || !isDue {
		return err
	}

	log := s.Log.With("invocation", t.id, "workflow", claim.Record.Workflow)
	outcome, err := s.run(ctx, claim, workflow.Options{
		OnOutput:     func(line workflow.Line) { log.Info("console", "method", line.Level, "text", line.Message) },
		WaitGrace:    pollInterval,
		SuspendAfter: longSleep,
		IsCrowded:    s.dispatcher.isCrowded,
		RetryCrash:   crashes+1 < maxCrashes,
		Served:       true,
		NewChild:     s.childrenOf(claim.Record.Workflow),
		OnDue:        s.dispatcher.offer,
		Nudge:        t.nudge,
	})
	if err != nil {
		return err
	}
	logOutcome(log, outcome)
	if wait := time.Until(outcome.WakeAt); !outcome.WakeAt.IsZero() && wait < 2*longSleep {
		offer := s.dispatcher.offer // the timer may outlast this Serve
		time.AfterFunc(wait, func() { offer(t.id) })
	}
	return nil
}

func (s *Server) run(ctx context.Context, claim *workflow.Claim, options workflow.Options) (workflow.Outcome, error) {
	file := s.Dir.FileOf(claim.Record.Workflow)
	if file == "" && claim.Record.Code == "" {
		return workflow.Outcome{}, fmt.Errorf("its workflow is no longer in %s", s.Dir)
	}
	var outcome workflow.Outcome
	code, err := s.library.Pinned(ctx, claim.Record, file)
	if err == nil {
		outcome, err = s.Runner.Run(ctx, claim, code, options)
	}
	if errors.Is(err, journal.ErrDamaged) {
		err = &journal.Failure{Code: workflow.CodeDamaged, Message: err.Error()}
	}
	if failure, ok := errors.AsType[*journal.Failure](err); ok {
		return s.Runner.Fail(ctx, claim, failure, options)
	}
	return outcome, err
}

func (s *Server) childrenOf(parent string) func(context.Context, string) (journal.Invocation, error) {
	return func(ctx context.Context, name string) (journal.Invocation, error) {
		refusal := &journal.Failure{Code: workflow.CodeRefused}
		switch file := s.Dir.FileOf(name); {
		case file == "":
			refusal.Message = fmt.Sprintf("there is no workflow %.200q", name)
		case s.MayStart != nil && !s.MayStart(parent, name):
			const problem = "%[2]q has grants of its own; the operator can allow it with --allow-child %[1]s=%[2]s"
			refusal.Message = fmt.Sprintf(problem, parent, name)
		default:
			return s.library.NewInvocation(ctx, name, file)
		}
		return journal.Invocation{}, refusal
	}
}

func logOutcome(log *slog.Logger, outcome workflow.Outcome) {
	switch {
	case outcome.Error != nil:
		log.Warn("failed", "code", outcome.Error.Code, "error", outcome.Error.Message)
	case len(outcome.UnfinishedSteps) > 0:
		log.Warn(string(outcome.Status), "unfinishedSteps", outcome.UnfinishedSteps)
	case outcome.Status == journal.StatusRunning:
		log.Info("asleep", "until", outcome.WakeAt)
	default:
		log.Info(string(outcome.Status))
	}
}
