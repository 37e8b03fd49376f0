//go:build v8

package engine

import (
	"encoding/json"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sourcemap/sourcemap"
	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
)

const maintenancePeriod = time.Second

// program is loaded code and its pool of isolates.
type program struct {
	op.Program
	worker *worker
	stream *wire.Stream
	code   []byte
	// sourceBytes is the size of all its files.
	sourceBytes int
	sourceMap   func() (*sourcemap.Consumer, error)
	loaded      chan *failure // gets the first isolate's verdict on its preparation
	logs        logBuffer
	cpu         atomic.Int64

	mu       sync.Mutex // guards the rest, and each isolate's queues
	pool     jsproto.Pool
	isolates []*isolate
	stats    jsproto.Stats
	broken   bool // the last isolate could not be prepared
	unloaded bool
}

// failure is why a task did not finish. The code is one of jsproto's.
type failure struct{ code, message string }

func (p *program) exceeded(code string) *failure { return &failure{code, p.Limits.Exceeded(code)} }

func (w *worker) serveProgram(stream *wire.Stream) {
	defer stream.Close()
	p := &program{worker: w, stream: stream, loaded: make(chan *failure, 1)}
	p.logs.wake = make(chan struct{}, 1)
	if err := p.receive(); err != nil {
		stream.Reset(jsproto.CodeCrashed, "receiving the program: "+err.Error())
		return
	}
	// Threads beyond the sandbox's cores would only spend its time on waking each other.
	if cores := p.Pool.Cores; cores > 0 && cores < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(cores)
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		p.followPool()
	}()
	w.mu.Lock()
	w.programs[stream.ID()] = p
	w.mu.Unlock()
	defer p.unload()

	p.mu.Lock()
	p.grow()
	p.mu.Unlock()
	select {
	case failed := <-p.loaded:
		if failed != nil {
			stream.Reset(failed.code, failed.message)
			return
		}
		p.report(closed)
	case <-closed:
	}
}

func (p *program) receive() error {
	// Linked code is laid out anew, so it can be longer than all its sources.
	const maxCodeBytes = 512 << 20
	p.stream.LimitMessages(maxCodeBytes)
	var messages [3][]byte
	var err error
	for i := range messages {
		messages[i], err = p.stream.Receive()
		if err != nil {
			return err
		}
	}
	if err := json.Unmarshal(messages[0], &p.Settings); err != nil {
		return err
	}
	p.code = messages[1]
	p.pool = withDefaults(p.Pool)
	p.Files = map[string][]byte{}
	p.sourceMap = sync.OnceValues(func() (*sourcemap.Consumer, error) { return sourcemap.Parse("", messages[2]) })
	for _, name := range p.Settings.Files {
		p.Files[name], err = p.stream.Receive()
		if err != nil {
			return err
		}
		p.sourceBytes += len(p.Files[name])
	}
	p.Settings.Files = nil
	return nil
}

// followPool applies the host's changes to the pool until the host unloads the program.
func (p *program) followPool() {
	for {
		var pool jsproto.Pool
		message, err := p.stream.Receive()
		if err != nil {
			return
		}
		if err := json.Unmarshal(message, &pool); err != nil {
			return
		}
		pool.SingleUse = p.Pool.SingleUse
		p.mu.Lock()
		p.pool = withDefaults(pool)
		p.mu.Unlock()
	}
}

// report sends logs as they come, and figures when they have changed.
func (p *program) report(closed <-chan struct{}) {
	ticker := time.NewTicker(maintenancePeriod)
	defer ticker.Stop()
	var sent jsproto.Stats
	for first := true; ; first = false {
		var report jsproto.Report
		report.Logs, report.Dropped = p.logs.take()
		stats := p.currentStats()
		if first || stats != sent {
			sent = stats
			report.Stats = &stats
		}
		if report.Stats != nil || len(report.Logs) > 0 || report.Dropped > 0 {
			encoded, err := json.Marshal(report)
			if err != nil {
				return
			}
			if err := p.stream.Send(encoded); err != nil {
				return
			}
		}
		select {
		case <-ticker.C:
			p.maintain()
		case <-p.logs.wake:
		case <-closed:
			return
		}
	}
}

func (p *program) unload() {
	p.worker.mu.Lock()
	delete(p.worker.programs, p.stream.ID())
	p.worker.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unloaded = true
	for _, iso := range p.isolates {
		iso.dismiss()
	}
	p.isolates = nil
}

func init() {
	register("program.settings", func(t *task, _ *op.Call) (any, error) { return t.program.Settings, nil })
	register("program.code", func(t *task, _ *op.Call) (any, error) { return op.Text(t.program.code), nil })
	register("program.file", func(t *task, c *op.Call) (any, error) {
		return op.Text(t.program.Files[c.String(0)]), nil
	})
	register("program.locate", func(t *task, c *op.Call) (any, error) {
		consumer, err := t.program.sourceMap()
		if err != nil {
			return nil, nil
		}
		// A source map counts columns from 0, and V8 from 1.
		file, _, line, column, ok := consumer.Source(c.Int(0), c.Int(1)-1)
		if !ok || file == "" {
			return nil, nil
		}
		return fmt.Sprintf("%s:%d:%d", file, line, column+1), nil
	})
}
