// Package schedule runs functions' scheduled handlers at the times of their manifests' cron lines, in UTC.
// Of the gateways that share a store, only one runs a line at each of its times.
package schedule

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/edge/deploy"
	"github.com/nativesandbox/nativesandbox/internal/edge/refusal"
	"github.com/nativesandbox/nativesandbox/internal/edge/store"
	"github.com/nativesandbox/nativesandbox/internal/edge/telemetry"
	"github.com/nativesandbox/nativesandbox/internal/host/cronline"
	"github.com/nativesandbox/nativesandbox/internal/workerpool"
)

// A store that does not answer is asked this often, with a pause between.
const (
	claimAttempts = 5
	claimPause    = 2 * time.Second
)

// Scheduler fires the lines of a registry's functions.
type Scheduler struct {
	Functions *deploy.Registry
	Store     store.Store
}

// Run fires at each full minute until ctx ends, and returns when the handlers have. It makes up for no missed minute.
func (s Scheduler) Run(ctx context.Context) {
	var firing sync.WaitGroup
	defer firing.Wait()
	last := time.Now().Truncate(time.Minute)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute))):
		}
		// The clock may have been set meanwhile.
		if minute := time.Now().Truncate(time.Minute); !minute.Equal(last) {
			last = minute
			firing.Go(func() { s.Fire(ctx, minute) })
		}
	}
}

// Fire runs the handlers whose lines name a minute, side by side, and returns when all have.
func (s Scheduler) Fire(ctx context.Context, minute time.Time) {
	var handlers sync.WaitGroup
	for _, v := range s.Functions.Versions() {
		if v.Manifest == nil || v.Broken != nil {
			continue
		}
		for _, line := range v.Manifest.Crons {
			if names(line, minute) {
				handlers.Go(func() { s.claimAndRun(ctx, v, line, minute) })
			}
		}
	}
	handlers.Wait()
}

func names(line string, minute time.Time) bool {
	times, err := cronline.Parse(line, cronline.Standard)
	return err == nil && times.Next(minute.UTC().Add(-time.Second)).Equal(minute)
}

func (s Scheduler) claimAndRun(ctx context.Context, v *deploy.Version, line string, minute time.Time) {
	claimed, err := s.claim(ctx, v.Name, line, minute)
	if err == nil && !claimed {
		return
	}
	log := v.Recorder.Log
	if err == nil {
		v, err = s.Functions.Enter(v.Name)
	}
	if err != nil {
		log.Error("a scheduled run is skipped", "cron", line, "error", err)
		return
	}
	defer v.Program.Leave()
	run(v, line, minute)
}

func (s Scheduler) claim(ctx context.Context, name, line string, minute time.Time) (bool, error) {
	for attempt := 1; ; attempt++ {
		// A claim that is cut short may count and yet not be run.
		claimed, err := s.Store.ClaimTick(context.WithoutCancel(ctx), name, line, minute)
		if err == nil || attempt == claimAttempts {
			return claimed, err
		}
		select {
		case <-ctx.Done():
			return false, err
		case <-time.After(claimPause):
		}
	}
}

// run invokes the handler as a request is, so that it has a request's limits and is counted as one.
func run(v *deploy.Version, line string, minute time.Time) {
	event, _ := json.Marshal(map[string]any{"cron": line, "scheduledTime": minute.UnixMilli()})
	request := &workerpool.Request{
		ID:       workerpool.NewRequestID(),
		Method:   []byte(http.MethodGet),
		Host:     []byte("localhost"),
		Path:     "/",
		BodyKind: workerpool.ScheduledEvent,
		Body:     event,
	}
	response := &workerpool.Response{Transport: noClient{}}
	defer response.Close()
	recorder := v.Recorder
	began := time.Now()
	recorder.Metrics.Begin()
	err := v.Program.Invoke(request, response)
	took := time.Since(began)
	if err != nil {
		r := refusal.For(err, request.ID)
		r.Cause = "the scheduled run of '" + line + "': " + r.Cause
		recorder.Refused(request.ID, r)
		recorder.Metrics.End(r.Status, took)
		return
	}
	recorder.Metrics.End(http.StatusOK, took)
	recorder.Log.Info("scheduled run",
		"request", request.ID.String(), "cron", line, "duration_ms", telemetry.Milliseconds(took))
}

// noClient is the transport of a response that nobody reads.
type noClient struct{}

func (noClient) Started(workerpool.Call) {}

func (noClient) SetStatus(int, []byte) {}

func (noClient) AddHeader(_, _ []byte) {}
