package workflow

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

const (
	pollInterval = 250 * time.Millisecond
	// An invocation that sleeps for longer gives up its worker, and is replayed when it is due.
	longSleep  = 2 * time.Second
	maxCrashes = 3
	maxHoldOff = time.Minute
)

// Server accepts invocations over HTTP and runs those that are due. The store is
// its only queue, so servers that share one share the work: an invocation is due
// until it ends or suspends, and whoever holds its lease runs it.
type Server struct {
	Runner *Runner
	Store  journal.Store
	// Dir holds workflow x as x/main.ts.
	Dir string
	// Workers is how many invocations run at once.
	Workers int
	// Key, if set, is what each request but the health check must bear.
	Key string
	Log *slog.Logger

	wake chan struct{}
	// blind is set while the server cannot look for invocations to run.
	blind atomic.Bool

	mu       sync.Mutex
	running  map[string]bool
	setbacks map[string]setback
}

// setback counts the times in a row that the host could not run an invocation.
type setback struct {
	count, crashes int
	retryAt        time.Time
}

// fileOf returns the entry of the named workflow, or "" if there is none.
func (s *Server) fileOf(name string) string {
	if name == "" || name[0] == '.' || strings.Contains(name, "/") || !utf8.ValidString(name) {
		return ""
	}
	for _, entry := range []string{"main.ts", "main.js"} {
		file := filepath.Join(s.Dir, name, entry)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			return file
		}
	}
	return ""
}

// Workflows lists the workflows in Dir.
func (s *Server) Workflows() (names []string, err error) {
	entries, err := os.ReadDir(s.Dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return slices.DeleteFunc(names, func(name string) bool { return s.fileOf(name) == "" }), err
}

// poke has the store looked at now rather than at the next poll.
func (s *Server) poke() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// dispatch runs what is due until ctx ends, and returns once each run has stopped.
func (s *Server) dispatch(ctx context.Context) {
	var runs sync.WaitGroup
	defer runs.Wait()
	slots := make(chan struct{}, s.Workers)
	for ctx.Err() == nil {
		began := time.Now()
		ids, err := s.due(ctx)
		pause := min(max(pollInterval, 10*time.Since(began)), 5*time.Second) // a slow store is asked less often
		s.blind.Store(err != nil)
		if err != nil && ctx.Err() == nil {
			s.Log.Error("cannot look for invocations to run", "error", err)
			pause = 2 * time.Second
		}
		for _, id := range ids {
			if !s.mayRun(id) {
				continue
			}
			select {
			case slots <- struct{}{}:
			case <-ctx.Done():
				return
			}
			claim := s.claim(ctx, id)
			if claim == nil {
				<-slots
				continue
			}
			runs.Go(func() {
				err := s.run(ctx, claim)
				claim.Release()
				s.ran(ctx, id, err)
				<-slots
			})
		}
		select {
		case <-s.wake:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (s *Server) due(ctx context.Context) ([]string, error) {
	names, err := s.Workflows()
	if err != nil {
		return nil, err
	}
	return s.Store.Due(ctx, names, time.Now())
}

func (s *Server) mayRun(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.running[id] && time.Now().After(s.setbacks[id].retryAt)
}

// claim returns nil if another server has the invocation, or has dealt with it since it was listed.
func (s *Server) claim(ctx context.Context, id string) *Claim {
	claim, err := ClaimInvocation(ctx, s.Store, id, 0)
	if err != nil {
		if !errors.Is(err, journal.ErrBusy) && !errors.Is(err, journal.ErrNotFound) {
			s.ran(ctx, id, err)
		}
		return nil
	}
	if due := claim.Record.DueAt; due.IsZero() || due.After(time.Now()) {
		claim.Release()
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[id] = true
	return claim
}

func (s *Server) run(ctx context.Context, claim *Claim) error {
	log := s.Log.With("invocation", claim.Record.ID, "workflow", claim.Record.Workflow)
	file := s.fileOf(claim.Record.Workflow)
	if file == "" {
		return errors.New("its workflow is no longer in " + s.Dir)
	}
	s.mu.Lock()
	crashes := s.setbacks[claim.Record.ID].crashes
	s.mu.Unlock()

	var outcome Outcome
	source, err := s.Runner.Bundle(file)
	if err == nil {
		outcome, err = s.Runner.Run(ctx, claim, source, Options{
			OnOutput:  func(line Line) { log.Info("console", "method", line.Level, "text", line.Message) },
			WaitGrace: pollInterval, suspendAfter: longSleep, retryCrash: crashes+1 < maxCrashes, served: true,
		})
	}
	if errors.Is(err, journal.ErrDamaged) {
		err = &journal.Failure{Code: codeDamaged, Message: err.Error()}
	}
	if failure, ok := errors.AsType[*journal.Failure](err); ok {
		outcome, err = newKeeper(claim, nil).conclude(ctx, &end{Status: journal.StatusFailed, Error: failure}, true)
	}
	switch {
	case err != nil:
	case outcome.Error != nil:
		log.Warn("failed", "code", outcome.Error.Code, "error", outcome.Error.Message)
	case len(outcome.UnfinishedSteps) > 0:
		log.Warn(string(outcome.Status), "unfinishedSteps", outcome.UnfinishedSteps)
	case outcome.Status == journal.StatusRunning:
		log.Info("asleep", "until", outcome.WakeAt)
	default:
		log.Info(string(outcome.Status))
	}
	return err
}

// ran holds off an invocation that the host could not run, which stays due.
func (s *Server) ran(ctx context.Context, id string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, id)
	if err == nil || ctx.Err() != nil {
		delete(s.setbacks, id)
		return
	}
	failed := s.setbacks[id]
	if errors.As(err, new(*jshost.Failure)) {
		failed.crashes++
	}
	delay := min(pollInterval<<min(failed.count, 10), maxHoldOff)
	failed.count, failed.retryAt = failed.count+1, time.Now().Add(delay)
	s.setbacks[id] = failed
	s.Log.Error("cannot run an invocation; will try again", "invocation", id, "in", delay, "error", err)
}
