package workflow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // so that every server knows the same zones

	"github.com/nativesandbox/nativesandbox/internal/host/cronline"
	"github.com/nativesandbox/nativesandbox/internal/workflow/journal"
	"github.com/robfig/cron/v3"
)

const (
	scheduleKind    = "schedule"
	firedKind       = "fired" // the last time that a schedule fired for
	scheduleVersion = 1
	maxScheduleName = 100 // it leaves room in an id for the time
	maxCronLength   = 256
)

// ErrBadSchedule means that a schedule's name, line or zone is not valid.
var ErrBadSchedule = errors.New("the schedule is not valid")

// Schedule has servers start a workflow at the times of a cron line.
type Schedule struct {
	Name      string          `json:"name"`
	Workflow  string          `json:"workflow"`
	Cron      string          `json:"cron"`
	Timezone  string          `json:"timezone"`
	Input     json.RawMessage `json:"input,omitempty"`
	CreatedAt time.Time       `json:"createdAt"`
	// NextAt is not stored.
	NextAt time.Time `json:"nextAt,omitzero"`
}

type storedSchedule struct {
	Version int `json:"version"`
	Schedule
}

// Times returns the function that gives the schedule's first time after another, or zero if there is none.
func (s Schedule) Times() (func(after time.Time) time.Time, error) {
	zone, err := time.LoadLocation(s.Timezone)
	if err != nil || s.Timezone == "Local" {
		return nil, fmt.Errorf("%w: %.80q is not a zone such as UTC or Europe/Paris", ErrBadSchedule, s.Timezone)
	}
	if len(s.Cron) > maxCronLength {
		return nil, fmt.Errorf("%w: a line has at most %d characters", ErrBadSchedule, maxCronLength)
	}
	parsed, err := cronline.Parse(s.Cron, cronline.Standard|cron.SecondOptional|cron.Descriptor)
	if err != nil {
		return nil, fmt.Errorf("%w: %w; write a line such as \"30 9 * * MON-FRI\"", ErrBadSchedule, err)
	}
	// The library rounds an interval, and takes one of nothing, or less, for a second.
	if every, ok := parsed.(cron.ConstantDelaySchedule); ok {
		asked, _ := time.ParseDuration(strings.Fields(s.Cron)[1]) // it has been parsed
		if asked != every.Delay {
			return nil, fmt.Errorf("%w: @every takes whole seconds, and at least one", ErrBadSchedule)
		}
	}
	const everyHour = 1<<24 - 1
	if line, ok := parsed.(*cron.SpecSchedule); ok && line.Hour&everyHour != everyHour {
		return func(after time.Time) time.Time { return nextOnTheClock(line, after.In(zone)) }, nil
	}
	return func(after time.Time) time.Time { return parsed.Next(after.In(zone)).UTC() }, nil
}

// nextOnTheClock gives each time of day once, even on a day when the clocks skip it or show it twice.
func nextOnTheClock(line cron.Schedule, after time.Time) time.Time {
	for face := line.Next(faceOf(after)); !face.IsZero(); face = line.Next(face) {
		year, month, day := face.Date()
		at := time.Date(year, month, day, face.Hour(), face.Minute(), face.Second(), 0, after.Location())
		at = at.Add(max(face.Sub(faceOf(at)), 0)) // a time that is skipped comes late, and never early
		if at.After(after) {
			return at.UTC()
		}
	}
	return time.Time{}
}

// faceOf returns what a zone's clocks show, as a time in UTC.
func faceOf(at time.Time) time.Time {
	_, offset := at.Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// InvocationID is the same on every server, so that only one can create it.
func (s Schedule) InvocationID(at time.Time) string { return s.Name + "@" + at.Format(time.RFC3339) }

// SetSchedule stores a schedule in place of any other of its name. It counts from now, unless it is the same.
func SetSchedule(ctx context.Context, store journal.Store, s Schedule) (Schedule, error) {
	if len(s.Name) > maxScheduleName || journal.CheckID(s.Name) != nil {
		const rule = "%w: name it with 1 to %d letters, digits and '_.:@-', starting with a letter or digit"
		return s, fmt.Errorf(rule, ErrBadSchedule, maxScheduleName)
	}
	if checkName(s.Workflow) != nil {
		return s, fmt.Errorf("%w: it names no workflow", ErrBadSchedule)
	}
	s.Timezone = cmp.Or(s.Timezone, "UTC")
	next, err := s.Times()
	if err != nil {
		return s, err
	}
	if next(now()).IsZero() {
		return s, fmt.Errorf("%w: %q never comes", ErrBadSchedule, s.Cron)
	}
	s.CreatedAt = now()
	// A deploy script that sets it each time must not make it miss a time that is due.
	old, err := GetSchedule(ctx, store, s.Name)
	if err == nil && old.Cron == s.Cron && old.Timezone == s.Timezone {
		s.CreatedAt = old.CreatedAt
	}
	s.NextAt = time.Time{}
	encoded, err := json.Marshal(storedSchedule{scheduleVersion, s})
	if err != nil {
		return s, err
	}
	if err := store.Define(ctx, scheduleKind, s.Name, encoded); err != nil {
		return s, err
	}
	return GetSchedule(ctx, store, s.Name)
}

// GetSchedule returns a schedule with the first time that it has not fired for, or fails with journal.ErrUndefined.
func GetSchedule(ctx context.Context, store journal.Store, name string) (Schedule, error) {
	s, err := readSchedule(ctx, store, name)
	if err != nil {
		return Schedule{}, fmt.Errorf("schedule %.140s: %w", name, err)
	}
	return s, nil
}

func readSchedule(ctx context.Context, store journal.Store, name string) (Schedule, error) {
	encoded, err := store.Definition(ctx, scheduleKind, name)
	if err != nil {
		return Schedule{}, err
	}
	var stored storedSchedule
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return Schedule{}, fmt.Errorf("it is damaged; set it again: %w", err)
	}
	if stored.Version > scheduleVersion {
		return Schedule{}, journal.ErrNewer
	}
	next, err := stored.Times()
	if err != nil {
		return Schedule{}, err
	}
	fired, err := store.Definition(ctx, firedKind, name)
	if err != nil && !errors.Is(err, journal.ErrUndefined) {
		return Schedule{}, err
	}
	last, _ := time.Parse(time.RFC3339, string(fired)) // with none, it is zero
	stored.NextAt = next(slices.MaxFunc([]time.Time{last, stored.CreatedAt}, time.Time.Compare))
	return stored.Schedule, nil
}

// ScheduleChanges says when each schedule was last set.
func ScheduleChanges(ctx context.Context, store journal.Store) (map[string]time.Time, error) {
	return store.Defined(ctx, scheduleKind)
}

// Schedules lists the schedules by name.
func Schedules(ctx context.Context, store journal.Store) ([]Schedule, error) {
	changes, err := ScheduleChanges(ctx, store)
	schedules := []Schedule{}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		s, err := GetSchedule(ctx, store, name)
		if err == nil {
			schedules = append(schedules, s)
		} else if !errors.Is(err, journal.ErrUndefined) {
			return nil, err
		}
	}
	return schedules, err
}

// RemoveSchedule leaves the invocations that a schedule has started.
func RemoveSchedule(ctx context.Context, store journal.Store, name string) error {
	if _, err := store.Definition(ctx, scheduleKind, name); err != nil {
		return fmt.Errorf("schedule %.140s: %w", name, err)
	}
	return errors.Join(store.Undefine(ctx, scheduleKind, name), store.Undefine(ctx, firedKind, name))
}

// NoteFired keeps a time from firing again once its invocation has been removed.
func NoteFired(ctx context.Context, store journal.Store, name string, at time.Time) error {
	return store.Define(ctx, firedKind, name, []byte(at.Format(time.RFC3339)))
}
