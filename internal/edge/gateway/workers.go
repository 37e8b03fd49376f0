package gateway

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

// A new spare waits this long, so as not to slow the first reply of the function that took the last.
const spareDelay = 20 * time.Millisecond

// Shape is what must be known of a worker before it starts.
type Shape struct {
	Memory  units.Size
	CPUs    float64
	Pids    int
	HeapMiB int
}

// StartWorker starts a worker in a sandbox of its own, which is gone by the time that the worker's Done closes.
type StartWorker func(ctx context.Context, shape Shape, stderr io.Writer) (*jshost.Worker, error)

// worker is a worker that may still be starting.
type worker struct {
	*jshost.Worker
	err     error
	started chan struct{}
	owner   atomic.Pointer[functionLog]
	log     *slog.Logger
}

// Write logs what the worker writes to stderr, such as V8's last words.
func (w *worker) Write(text []byte) (int, error) {
	if owner := w.owner.Load(); owner != nil {
		owner.workerOutput(text)
	} else {
		w.log.Warn("output of a spare worker", "text", clip(string(text)))
	}
	return len(text), nil
}

// workers starts workers, and keeps unused ones ready: one of the
// shape that the flags give, and one of the last other shape asked for.
type workers struct {
	ctx       context.Context // its end kills them all
	start     StartWorker
	log       *slog.Logger
	usual     Shape
	keepSpare bool
	running   sync.WaitGroup

	mu     sync.Mutex
	spares map[Shape]*worker
	closed bool
}

func (ws *workers) launchLocked(shape Shape) *worker {
	w := &worker{started: make(chan struct{}), log: ws.log}
	if ws.closed {
		w.err = errClosed
		close(w.started)
		return w
	}
	ws.running.Go(func() {
		w.Worker, w.err = ws.start(ws.ctx, shape, w)
		close(w.started)
		if w.err == nil {
			defer context.AfterFunc(ws.ctx, w.Kill)()
			<-w.Done()
		}
	})
	return w
}

// take returns a worker that has run nothing, for the caller to close.
func (ws *workers) take(shape Shape, owner *functionLog) (*jshost.Worker, error) {
	for {
		ws.mu.Lock()
		w, spare := ws.spares[shape]
		if delete(ws.spares, shape); !spare {
			w = ws.launchLocked(shape)
		}
		ws.mu.Unlock()
		w.owner.Store(owner)
		if <-w.started; !spare || w.err == nil && !isClosed(w.Done()) {
			return w.Worker, w.err
		}
	}
}

func (ws *workers) restockSoon(shape Shape) {
	time.AfterFunc(spareDelay, func() { ws.restock(shape) })
}

func (ws *workers) restock(shape Shape) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if !ws.keepSpare || ws.closed || ws.spares[shape] != nil {
		return
	}
	for other := range ws.spares {
		if shape != ws.usual && other != ws.usual {
			ws.discardLocked(other)
		}
	}
	ws.spares[shape] = ws.launchLocked(shape)
}

func (ws *workers) discardLocked(shape Shape) {
	w := ws.spares[shape]
	delete(ws.spares, shape)
	go func() {
		if <-w.started; w.err == nil {
			w.Kill()
		}
	}()
}

// close starts no more workers, and returns when all have ended.
func (ws *workers) close() {
	ws.mu.Lock()
	ws.closed = true
	for shape := range ws.spares {
		ws.discardLocked(shape)
	}
	ws.mu.Unlock()
	ws.running.Wait()
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
