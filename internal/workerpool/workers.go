package workerpool

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jshost"
)

// A new spare waits this long, so as not to slow the first reply of the program that took the last.
const spareDelay = 20 * time.Millisecond

// worker is a worker that may still be starting.
type worker struct {
	*jshost.Worker
	err         error
	started     chan struct{}
	taken       chan struct{}
	owner       atomic.Pointer[Observer] // nil while it is a spare
	spareOutput func([]byte)
}

// Write passes on what the worker itself writes, such as why V8 gave up.
func (w *worker) Write(text []byte) (int, error) {
	if owner := w.owner.Load(); owner != nil {
		(*owner).WorkerOutput(text)
	} else {
		w.spareOutput(text)
	}
	return len(text), nil
}

// workers starts workers, and keeps unused ones ready: one of the
// usual shape, and one of the last other shape asked for.
type workers struct {
	ctx         context.Context // its end kills them all
	start       StartWorker
	spareOutput func([]byte)
	usual       Shape
	keepSpare   bool
	running     sync.WaitGroup

	mu     sync.Mutex
	spares map[Shape]*worker
	closed bool
}

func (ws *workers) launchLocked(shape Shape) *worker {
	w := &worker{started: make(chan struct{}), taken: make(chan struct{}), spareOutput: ws.spareOutput}
	if ws.closed {
		w.err = ErrClosed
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
func (ws *workers) take(shape Shape, owner Observer) (*jshost.Worker, error) {
	for {
		ws.mu.Lock()
		w, spare := ws.spares[shape]
		delete(ws.spares, shape)
		if !spare {
			w = ws.launchLocked(shape)
		}
		ws.mu.Unlock()
		w.owner.Store(&owner)
		close(w.taken)
		<-w.started
		if !spare || w.err == nil && !isClosed(w.Done()) {
			return w.Worker, w.err
		}
	}
}

func (ws *workers) restockSoon(shape Shape, givingWay bool) {
	time.AfterFunc(spareDelay, func() { ws.restock(shape, givingWay) })
}

func (ws *workers) restock(shape Shape, givingWay bool) {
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
	spare := ws.launchLocked(shape)
	ws.spares[shape] = spare
	if givingWay {
		go spare.giveWayWhileStarting()
	}
}

func (ws *workers) discardLocked(shape Shape) {
	w := ws.spares[shape]
	delete(ws.spares, shape)
	go func() {
		<-w.started
		if w.err == nil {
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
