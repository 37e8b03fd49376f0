//go:build v8

// Package engine runs programs in pools of isolates, under their limits.
//
// Each isolate has a goroutine, which takes events from its queues and timers and runs each to
// its end, microtasks included. The watchdog looks at events that last, and stops those over a limit.
package engine

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/v8"
)

// exitFlushTimeout is how long a worker that must exit tries to send its remaining output.
const exitFlushTimeout = 500 * time.Millisecond

type worker struct {
	conn     *wire.Conn
	assets   *assets
	stdio    stdio
	watchdog *watchdog
	started  chan struct{} // closed once V8 has started and spare is set

	mu       sync.Mutex
	programs map[uint32]*program
	spare    *realm
}

// Serve runs programs for the host at the other end of socket, until that closes. Meanwhile
// it makes a realm for the first program, in case that has this profile and heap limit.
func Serve(socket io.ReadWriteCloser, dir string, profile jsproto.Profile, heapMiB int) error {
	assets, err := openAssets(dir)
	if err != nil {
		return err
	}
	w := &worker{assets: assets, programs: map[uint32]*program{}, started: make(chan struct{})}
	w.conn = wire.New(socket, wire.Options{Accept: w.accept})
	w.watchdog = startWatchdog(w)
	go func() {
		defer close(w.started)
		v8.Init(w.onAbort)
		w.spare, _ = newRealm(assets, profile, heapMiB) // the first program will meet the error again
	}()
	err = w.conn.Serve()
	w.stdio.flush()
	if errors.Is(err, wire.ErrDisconnected) {
		return nil
	}
	return err
}

func (w *worker) accept(stream *wire.Stream, opening wire.Opening) {
	if opening.Service == jsproto.ServiceLoad {
		go w.serveProgram(stream)
		return
	}
	w.mu.Lock()
	p := w.programs[opening.Program]
	w.mu.Unlock()
	head, body, ok := jsproto.ParseTask(opening.Header)
	if p == nil || !ok {
		stream.Reset(jsproto.CodeCrashed, "the program is not loaded")
		return
	}
	p.submit(stream, head, body)
}

func (w *worker) takeRealm(profile jsproto.Profile, heapMiB int) (*realm, error) {
	<-w.started
	w.mu.Lock()
	spare := w.spare
	w.spare = nil
	w.mu.Unlock()
	if spare != nil {
		if spare.profile == profile && spare.heapMiB == heapMiB {
			return spare, nil
		}
		spare.v8.Close()
	}
	return newRealm(w.assets, profile, heapMiB)
}

func (w *worker) onAbort(outOfMemory bool, message string) {
	if outOfMemory {
		w.exit(jsproto.ExitHeapLimit)
	}
	fmt.Fprintln(os.Stderr, "V8 gave up:", message)
	w.exit(jsproto.ExitCrashed)
}

func (w *worker) exit(status int) {
	time.AfterFunc(exitFlushTimeout, func() { os.Exit(status) })
	w.stdio.flush()
	w.conn.Sync()
	os.Exit(status)
}

var epoch = time.Now()

// now reads the monotonic clock, which all deadlines are on.
func now() time.Duration { return time.Since(epoch) }
