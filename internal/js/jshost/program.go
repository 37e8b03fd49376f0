package jshost

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

const maxReport = 4 << 20

// Source is a bundled program. A bundle.Program converts to it.
type Source struct {
	Entry     string
	Code      []byte
	SourceMap []byte
	Files     map[string][]byte
}

// Config says what to load.
type Config struct {
	Source   Source
	Settings jsproto.Settings // Load fills in Entry and Files
	// Services are what the program can ask of the host, by name.
	Services map[string]Service
	// OnReport gets logs and figures, one call at a time. While it blocks, the worker drops logs.
	OnReport func(jsproto.Report)
	// PausableClock says that the runner pauses the wall clock, so that only the worker can judge it.
	PausableClock bool
}

// Program is a program loaded in a worker.
type Program struct {
	worker *Worker
	stream *wire.Stream
	config Config
	calls  backgroundCalls
	done   chan struct{}
}

// Load sends a program to the worker. If its runner has a prepare function, Load
// returns once that has succeeded in a first isolate; else the error is a *Failure.
func (w *Worker) Load(ctx context.Context, config Config) (*Program, error) {
	p := &Program{worker: w, config: config, done: make(chan struct{})}
	p.config.Source = Source{}
	var err error
	p.stream, err = w.conn.Open(wire.Opening{Service: jsproto.ServiceLoad}, false, p)
	if err != nil {
		return nil, p.explain(err)
	}
	p.stream.LimitMessages(maxReport)
	if limit := config.Settings.Limits.WallClock; limit > 0 {
		defer time.AfterFunc(limit+backstopGrace, w.killOverdue).Stop()
	}
	defer context.AfterFunc(ctx, p.stream.Close)()
	err = p.send(config.Settings, config.Source)
	if err == nil {
		err = p.receiveReport()
	}
	if err != nil {
		p.stream.Close()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, p.explain(err)
	}
	go func() {
		defer close(p.done)
		for p.receiveReport() == nil {
		}
		p.stream.Close()
	}()
	return p, nil
}

func (p *Program) send(settings jsproto.Settings, source Source) error {
	settings.Entry = source.Entry
	settings.Files = slices.Sorted(maps.Keys(source.Files))
	encoded, err := json.Marshal(settings)
	if err != nil {
		return err
	}
	messages := [][]byte{encoded, source.Code, source.SourceMap}
	for _, name := range settings.Files {
		messages = append(messages, source.Files[name])
	}
	for _, message := range messages {
		if err := p.stream.Send(message); err != nil {
			return err
		}
	}
	return nil
}

func (p *Program) receiveReport() error {
	message, err := p.stream.Receive()
	if errors.Is(err, io.EOF) {
		return &Failure{jsproto.CodeCrashed, "the worker dropped the program"}
	}
	var report jsproto.Report
	if err == nil {
		err = json.Unmarshal(message, &report)
	}
	if err == nil && p.config.OnReport != nil {
		p.config.OnReport(report)
	}
	return err
}

// SetPool resizes the program's pool.
func (p *Program) SetPool(pool jsproto.Pool) error {
	encoded, err := json.Marshal(pool)
	if err != nil {
		return err
	}
	return p.explain(p.stream.Send(encoded))
}

// Done is closed when the program is no longer loaded, and OnReport has had its last call.
func (p *Program) Done() <-chan struct{} { return p.done }

// Close unloads the program. Tasks that are still running fail.
func (p *Program) Close() { p.stream.Close() }

func (p *Program) explain(err error) error { return p.worker.explain(err, p.config.Settings.Limits) }
