package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/workflow"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
)

// afterFault is how long a schedule that could not be read or fired is left alone.
const afterFault = 10 * time.Second

// look says when a schedule next needs one, unless it is set again first.
type look struct{ setAt, at time.Time }

// fireSchedules starts the invocations of schedules, each second until ctx ends.
func (s *Server) fireSchedules(ctx context.Context) {
	looks := map[string]look{}
	for ctx.Err() == nil {
		// The dispatcher reports a store that does not answer.
		changes, _ := workflow.ScheduleChanges(ctx, s.Store)
		maps.DeleteFunc(looks, func(name string, l look) bool { return !l.setAt.Equal(changes[name]) })
		for name, setAt := range changes {
			if time.Now().Before(looks[name].at) {
				continue
			}
			nextAt, err := s.fire(ctx, name)
			if err != nil && ctx.Err() == nil && !errors.Is(err, journal.ErrUndefined) {
				s.Log.Error("cannot fire a schedule; will try again", "schedule", name, "error", err)
			}
			looks[name] = look{setAt, cmp.Or(nextAt, time.Now().Add(afterFault))}
		}
		sleep(ctx, time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	}
}

// fire starts the invocation of a schedule's latest time, if that has none yet, and returns its next time.
// So the times that passed with no server running fire once between them.
func (s *Server) fire(ctx context.Context, name string) (time.Time, error) {
	schedule, err := workflow.GetSchedule(ctx, s.Store, name)
	if err != nil {
		return time.Time{}, err
	}
	if s.Dir.FileOf(schedule.Workflow) == "" { // it is for other servers
		return time.Time{}, nil
	}
	after, err := schedule.Times()
	if err != nil {
		return time.Time{}, err
	}
	var latest time.Time
	next := schedule.NextAt
	for now := time.Now(); !next.IsZero() && !next.After(now); next = after(next) {
		latest = next
	}
	if latest.IsZero() {
		return next, nil
	}
	_, err = s.start(ctx, schedule.Workflow, schedule.InvocationID(latest), schedule.Input)
	if err != nil && !errors.Is(err, journal.ErrExists) {
		return time.Time{}, err
	}
	return next, workflow.NoteFired(ctx, s.Store, name, latest)
}

func (s *Server) listSchedules(r *http.Request) (int, any, error) {
	schedules, err := workflow.Schedules(r.Context(), s.Store)
	return http.StatusOK, map[string]any{"schedules": schedules}, err
}

func (s *Server) setSchedule(r *http.Request) (int, any, error) {
	var body struct {
		Workflow string          `json:"workflow"`
		Cron     string          `json:"cron"`
		Timezone string          `json:"timezone"`
		Input    json.RawMessage `json:"input"`
	}
	if err := readBody(r, &body, `{"cron", "workflow", "timezone", "input"}`); err != nil {
		return 0, nil, err
	}
	schedule := workflow.Schedule{
		Name:     r.PathValue("name"),
		Workflow: cmp.Or(body.Workflow, r.PathValue("name")),
		Cron:     body.Cron,
		Timezone: body.Timezone,
		Input:    body.Input,
	}
	if err := s.checkWorkflow(schedule.Workflow); err != nil {
		return 0, nil, err
	}
	schedule, err := workflow.SetSchedule(r.Context(), s.Store, schedule)
	return http.StatusOK, schedule, explain(err)
}

func (s *Server) removeSchedule(r *http.Request) (int, any, error) {
	name := r.PathValue("name")
	return http.StatusOK, map[string]string{"name": name}, explain(workflow.RemoveSchedule(r.Context(), s.Store, name))
}
