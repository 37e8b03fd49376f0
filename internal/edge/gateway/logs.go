package gateway

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"golang.org/x/time/rate"
)

const (
	maxLogText = 16 << 10
	// A function's console has a budget in bytes, of which each entry costs entryCost besides its text.
	consoleRate  = 256 << 10
	consoleBurst = 2 << 20
	entryCost    = 128
	floodPause   = 100 * time.Millisecond

	failureRate  = 20 // entries a second, for each function
	failureBurst = 200
)

// functionLog is the part of the log that is about one function, which cannot flood it.
type functionLog struct {
	*slog.Logger
	showConsole       bool
	output, failures  *rate.Limiter
	dropNotices       rate.Sometimes
	dropped, unlogged atomic.Int64
}

func newFunctionLog(log *slog.Logger, showConsole bool) *functionLog {
	return &functionLog{
		Logger: log, showConsole: showConsole, dropNotices: rate.Sometimes{Interval: time.Second},
		output: rate.NewLimiter(consoleRate, consoleBurst), failures: rate.NewLimiter(failureRate, failureBurst),
	}
}

func clip(text string) string {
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
func (l *functionLog) console(report jsproto.Report, least slog.Level) (flooding bool) {
	now, dropped := time.Now(), 0
	if l.showConsole {
		dropped = max(report.Dropped, 0)
	}
	for _, entry := range report.Logs {
		// The text is a value, so that it can never pass for a message of ours.
		level, text := levelNamed(entry.Level), clip(entry.Text)
		request := entry.Label[:min(len(entry.Label), len(requestID{}))]
		switch {
		case !l.showConsole && entry.Level != jsproto.LevelDropped:
			flooding = true
		case !l.output.AllowN(now, len(text)+entryCost):
			dropped, flooding = dropped+1, true
		case entry.Level == jsproto.LevelDropped:
			l.Warn("work was dropped at the request's end; await it, or give it to waitUntil",
				"request", request, "text", text)
		case level >= least:
			l.Log(context.Background(), level, "console", "request", request, "text", text)
		}
	}
	if l.dropped.Add(int64(dropped)) > 0 {
		l.dropNotices.Do(func() { l.Warn("console entries came too fast", "limit", "log-rate", "dropped", l.dropped.Swap(0)) })
	}
	return flooding
}

func (l *functionLog) workerOutput(text []byte) {
	if clipped := clip(string(text)); l.output.AllowN(time.Now(), len(clipped)+entryCost) {
		l.Warn("output of the worker", "text", clipped)
	}
}

func (l *functionLog) failure(id requestID, r *refusal) {
	if !l.failures.Allow() {
		l.unlogged.Add(1)
		return
	}
	fields := []any{"request", id.String(), "status", r.status, "error", clip(r.cause)}
	if r.limit != "" {
		fields = append(fields, "limit", r.limit)
	}
	if r.showsID {
		fields = append(fields, "request_id", id.uuid())
	}
	if unlogged := l.unlogged.Swap(0); unlogged > 0 {
		fields = append(fields, "unlogged", unlogged)
	}
	l.Warn("request failed", fields...)
}
