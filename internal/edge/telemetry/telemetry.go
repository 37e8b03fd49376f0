// Package telemetry keeps each function's log and metrics, and holds the function to a budget in the log.
package telemetry

import (
	"context"
	"log/slog"

	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

// Recorder is the log and the metrics of one function. It outlasts a deploy.
type Recorder struct {
	Log     *Log
	Tail    *Tail
	Metrics Metrics
	*secrets
}

// NewRecorder returns a recorder that writes to a log, with some fields in each entry.
// With showConsole, what the function prints goes there too.
func NewRecorder(log *slog.Logger, showConsole bool, fields ...any) *Recorder {
	tail := &Tail{}
	tailOptions := &slog.HandlerOptions{}
	if log.Enabled(context.Background(), slog.LevelDebug) {
		tailOptions.Level = slog.LevelDebug
	}
	hidden := &secrets{}
	both := slog.NewMultiHandler(log.Handler(), slog.NewJSONHandler(tail, tailOptions))
	own := newLog(slog.New(hidingHandler{both, hidden}).With(fields...), showConsole)
	return &Recorder{Log: own, Tail: tail, secrets: hidden}
}

// Refused logs and counts a refusal, unless it is an everyday one such as a 404.
func (rec *Recorder) Refused(id workerpool.RequestID, r *refusal.Refusal) {
	if r.Limit != "" {
		rec.Metrics.countLimit(r.Limit)
	}
	if r.Limit != "" || r.Status >= 500 || r.Status == 408 {
		rec.Log.failure(id, r)
	}
}

// Observer records what the workers of one version do. It logs console entries from a level up, or with nil, all.
func (rec *Recorder) Observer(logLevel *string) workerpool.Observer {
	if logLevel == nil {
		return observer{rec, slog.LevelDebug}
	}
	return observer{rec, levelNamed(*logLevel)}
}

type observer struct {
	*Recorder
	least slog.Level
}

func (o observer) Console(report jsproto.Report) (flooding bool) {
	return o.Log.console(report, o.least)
}

func (o observer) Stats(before, after *jsproto.Stats) { o.Metrics.addStats(before, after) }

func (o observer) WorkerOutput(text []byte) { o.Log.workerOutput(text) }

func (o observer) WorkerLost() {
	o.Metrics.WorkersLost.Add(1)
	o.Log.Warn("the worker ended, and will be replaced")
}

func (o observer) FailedAfterResponse(id workerpool.RequestID, failure error) {
	r := refusal.For(failure, id)
	r.Cause = "after the response: " + r.Cause
	o.Refused(id, r)
}
