package telemetry

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
	"golang.org/x/time/rate"
)

const (
	maxLogText = 16 << 10
	// A function's console has a budget in bytes, of which each entry costs entryCost besides its text.
	consoleRate  = 256 << 10
	consoleBurst = 2 << 20
	entryCost    = 128

	failureRate  = 20 // entries a second, for each function
	failureBurst = 200
)

// Log is the part of the log that is about one function, which cannot flood it.
type Log struct {
	*slog.Logger
	showConsole       bool
	output, failures  *rate.Limiter
	dropNotices       rate.Sometimes
	dropped, unlogged atomic.Int64
}

func newLog(log *slog.Logger, showConsole bool) *Log {
	return &Log{
		Logger:      log,
		showConsole: showConsole,
		output:      rate.NewLimiter(consoleRate, consoleBurst),
		failures:    rate.NewLimiter(failureRate, failureBurst),
		dropNotices: rate.Sometimes{Interval: time.Second},
	}
}

// Milliseconds is a duration as the log and the admin API show it.
func Milliseconds(duration time.Duration) float64 { return float64(duration.Microseconds()) / 1000 }

// Clip cuts hostile text down to what one entry of the log may hold.
func Clip(text string) string {
	if len(text) > maxLogText {
		text = strings.ToValidUTF8(text[:maxLogText], "") + "…"
	}
	return strings.TrimSuffix(text, "\n")
}

func levelNamed(name string) slog.Level {
	switch name {
	case "trace", "debug":
		return slog.LevelDebug
	case "warn":
		return slog.LevelWarn
	case "error":
		return slog.LevelError
	default:
		return slog.LevelInfo
	}
}

// console logs a report's entries, and says whether they come too fast.
func (l *Log) console(report jsproto.Report, least slog.Level) (flooding bool) {
	now := time.Now()
	dropped := 0
	if l.showConsole {
		dropped = max(report.Dropped, 0)
	}
	for _, entry := range report.Logs {
		// The text is a value, so that it can never pass for a message of ours.
		level := levelNamed(entry.Level)
		text := Clip(entry.Text)
		request := entry.Label[:min(len(entry.Label), len(workerpool.RequestID{}))]
		switch {
		case !l.showConsole && entry.Level != jsproto.LevelDropped:
			flooding = true
		case !l.output.AllowN(now, len(text)+entryCost):
			dropped++
			flooding = true
		case entry.Level == jsproto.LevelDropped:
			l.Warn("background work was stopped, and its isolate is replaced", "text", text)
		case level >= least:
			l.Log(context.Background(), level, "console", "request", request, "text", text)
		}
	}
	if l.dropped.Add(int64(dropped)) > 0 {
		l.dropNotices.Do(func() {
			l.Warn("console entries came too fast", "limit", "log-rate", "dropped", l.dropped.Swap(0))
		})
	}
	return flooding
}

func (l *Log) workerOutput(text []byte) {
	clipped := Clip(string(text))
	if l.output.AllowN(time.Now(), len(clipped)+entryCost) {
		l.Warn("output of the worker", "text", clipped)
	}
}

func (l *Log) failure(id workerpool.RequestID, r *refusal.Refusal) {
	if !l.failures.Allow() {
		l.unlogged.Add(1)
		return
	}
	fields := []any{"request", id.String(), "status", r.Status, "error", Clip(r.Cause)}
	if r.Limit != "" {
		fields = append(fields, "limit", r.Limit)
	}
	if r.ShowsID {
		fields = append(fields, "request_id", id.UUID())
	}
	if unlogged := l.unlogged.Swap(0); unlogged > 0 {
		fields = append(fields, "unlogged", unlogged)
	}
	l.Warn("request failed", fields...)
}
