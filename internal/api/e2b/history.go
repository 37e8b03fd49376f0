package e2b

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/api/e2b/fleet"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	maxSampledSandboxes = 100
	maxLogEntries       = 1000
)

// number reads a parameter of the query that may be absent.
func (c *call) number(name string, fallback int64) (int64, error) {
	text := c.URL.Query().Get(name)
	if text == "" {
		return fallback, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < 0 {
		return 0, invalid("%s must be a whole number from 0 up", name)
	}
	return number, nil
}

func (s *Server) samples(c *call) (reply, error) {
	start, startErr := c.number("start", 0)
	end, endErr := c.number("end", math.MaxInt64)
	if err := cmp.Or(startErr, endErr); err != nil {
		return reply{}, err
	}
	samples, err := s.fleet.Samples(c.Context(), c.who, c.target)
	isOutside := func(sample fleet.Sample) bool { return sample.UnixTime < start || sample.UnixTime > end }
	return reply{http.StatusOK, slices.DeleteFunc(samples, isOutside)}, err
}

func (s *Server) latestSamples(c *call) (reply, error) {
	wanted := commaList(c.URL.Query()["sandbox_ids"])
	if len(wanted) > maxSampledSandboxes {
		return reply{}, invalid("sandbox_ids holds at most %d", maxSampledSandboxes)
	}
	latest := map[string]fleet.Sample{}
	for _, id := range wanted {
		samples, err := s.fleet.Samples(c.Context(), c.who, id)
		if err != nil && !errors.Is(err, sandbox.ErrNotFound) {
			return reply{}, err
		}
		if len(samples) > 0 {
			latest[id] = samples[len(samples)-1]
		}
	}
	return reply{http.StatusOK, map[string]any{"sandboxes": latest}}, nil
}

type logEntry struct {
	Time    time.Time         `json:"timestamp"`
	Level   string            `json:"level"`
	Message string            `json:"message"`
	Fields  map[string]string `json:"fields"`
}

// logOf merges what happened to a sandbox with the processes that it remembers, from a time in Unix milliseconds.
func (s *Server) logOf(c *call, startParameter string) ([]logEntry, error) {
	start, startErr := c.number(startParameter, 0)
	limit, limitErr := c.number("limit", maxLogEntries)
	view, viewErr := s.fleet.Get(c.Context(), c.who, c.target)
	if err := cmp.Or(viewErr, startErr, limitErr); err != nil {
		return nil, err
	}
	entries := []logEntry{}
	add := func(logger string, at time.Time, message string) {
		if at.UnixMilli() >= start {
			fields := map[string]string{"logger": logger}
			entries = append(entries, logEntry{Time: at.UTC(), Level: "info", Message: message, Fields: fields})
		}
	}
	for _, event := range view.Events {
		add("sandbox", event.Time, event.Message)
	}
	processes, _ := s.service.Processes(c.Context(), c.who, api.Named(c.target)) // one that is stopped has none
	for _, process := range processes {
		add("process", process.StartedAt, fmt.Sprintf("process %d started: %q", process.PID, process.Args))
		if ending := process.Ending; ending != nil {
			endedAt := process.StartedAt.Add(time.Duration(ending.DurationMs) * time.Millisecond)
			const message = "process %d ended: %s, status %d"
			add("process", endedAt, fmt.Sprintf(message, process.PID, ending.Reason, ending.ExitCode))
		}
	}
	slices.SortStableFunc(entries, func(a, b logEntry) int { return a.Time.Compare(b.Time) })
	return entries[:min(int64(len(entries)), limit)], nil
}

func (s *Server) logEntries(c *call) (reply, error) {
	entries, err := s.logOf(c, "cursor")
	return reply{http.StatusOK, map[string]any{"logs": entries}}, err
}

func (s *Server) logLines(c *call) (reply, error) {
	entries, err := s.logOf(c, "start")
	lines := make([]map[string]any, len(entries))
	for i, entry := range entries {
		fields := map[string]string{"level": entry.Level, "logger": entry.Fields["logger"], "message": entry.Message}
		line, _ := json.Marshal(fields) // strings cannot fail
		lines[i] = map[string]any{"timestamp": entry.Time, "line": string(line)}
	}
	return reply{http.StatusOK, map[string]any{"logs": lines, "logEntries": entries}}, err
}
