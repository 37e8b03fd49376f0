// Package jshost is the host's side of a JavaScript worker. It starts one, loads
// programs into it, starts tasks, and serves the calls that come back:
//
//	worker, err := jshost.Start(runtime, launch, jshost.Warm{Profile: jsproto.ProfileFunction, HeapMiB: 128})
//	defer worker.Close()
//	program, err := worker.Load(ctx, jshost.Config{Source: source, Settings: settings})
//	task, err := program.Start(head, nil, true, nil)
//	defer task.Close()
//	reply, err := task.Receive()
//
// Everything that a worker sends is hostile.
package jshost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

const (
	maxOpenCalls = 1024
	sendBuffer   = 1 << 20
	// A worker ends itself a second after a limit that it cannot enforce. If it does not, we do.
	backstopGrace = 5 * time.Second
)

// Launch runs a worker with socket as its descriptor 3, and returns when it has
// ended. It kills the worker when ctx ends.
type Launch func(ctx context.Context, args []string, socket *os.File) (Exit, error)

// Exit is how a worker's process ended.
type Exit struct {
	Status    int
	OOM       bool // the kernel killed it for memory
	PidsLimit bool // the kernel refused it a thread
}

// Warm asks for an isolate to be made while the first program is on its way.
type Warm struct {
	Profile jsproto.Profile
	HeapMiB int
}

// Failure is why a task or a load did not finish. Code is one of jsproto's.
type Failure struct{ Code, Message string }

func (f *Failure) Error() string { return f.Message }

// Worker is one worker process.
type Worker struct {
	// Cores is nil unless the worker has a sandbox to itself.
	Cores Cores

	conn    *wire.Conn
	kill    context.CancelFunc
	done    chan struct{}
	overdue atomic.Bool
	serving atomic.Int32

	// Set before done closes.
	exit      Exit
	launchErr error
	wireErr   error
}

// Start launches a worker, and returns without waiting for it.
func Start(runtime Runtime, launch Launch, warm Warm) (*Worker, error) {
	const kind = syscall.SOCK_STREAM | syscall.SOCK_CLOEXEC | syscall.SOCK_NONBLOCK
	pair, err := syscall.Socketpair(syscall.AF_UNIX, kind, 0)
	if err != nil {
		return nil, fmt.Errorf("making the worker's socket: %w", err)
	}
	// What does not fit in the socket is copied once more. The kernel may grant less, which only costs speed.
	_ = syscall.SetsockoptInt(pair[1], syscall.SOL_SOCKET, syscall.SO_SNDBUF, sendBuffer)
	ours := os.NewFile(uintptr(pair[0]), "worker")
	theirs := os.NewFile(uintptr(pair[1]), "host")
	w := &Worker{done: make(chan struct{})}
	w.conn = wire.New(ours, wire.Options{Host: true, Accept: w.serveCall, MaxAccepted: maxOpenCalls})
	if err := w.conn.ShareMemory(); err != nil {
		ours.Close()
		theirs.Close()
		return nil, err
	}
	ctx, kill := context.WithCancel(context.Background())
	w.kill = kill

	ended := make(chan struct{})
	go func() {
		defer close(ended)
		w.exit, w.launchErr = launch(ctx, runtime.args(warm), theirs)
		// Shutting down, unlike closing, also reaches any copy of the descriptor.
		if raw, err := theirs.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) })
		}
		theirs.Close()
	}()
	go func() {
		w.wireErr = w.conn.Serve()
		// A worker ends by itself once its socket closes, after writing out its console.
		timer := time.AfterFunc(backstopGrace, kill)
		<-ended
		timer.Stop()
		kill()
		close(w.done)
	}()
	go w.killWhenATaskIsOverdue()
	return w, nil
}

// Done is closed when the worker's process has ended.
func (w *Worker) Done() <-chan struct{} { return w.done }

// Close ends the worker and waits for it. Its tasks fail.
func (w *Worker) Close() {
	w.conn.Close()
	<-w.done
}

// Kill is Close with no grace.
func (w *Worker) Kill() {
	w.kill()
	w.Close()
}

func (w *Worker) killWhenATaskIsOverdue() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-w.done:
			return
		case now := <-ticker.C:
			for _, value := range w.conn.Unanswered() {
				task, ok := value.(*Task)
				if ok && task.isOverdue(now) {
					w.killOverdue()
				}
			}
		}
	}
}

func (w *Worker) killOverdue() {
	w.overdue.Store(true)
	w.kill()
}

// explain turns a stream's error into a *Failure, where the worker is at fault.
func (w *Worker) explain(err error, limits jsproto.Limits) error {
	if reset, ok := errors.AsType[*wire.Reset](err); ok {
		return &Failure{reset.Code, reset.Error()}
	}
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, wire.ErrClosed) || w.conn.Err() == nil {
		return err
	}
	<-w.done
	switch {
	case w.overdue.Load():
		return &Failure{jsproto.CodeTimeout, limits.Exceeded(jsproto.CodeTimeout)}
	case w.launchErr != nil:
		return fmt.Errorf("running the JavaScript worker: %w", w.launchErr)
	case w.exit.OOM:
		return &Failure{jsproto.CodeOOM, "the kernel killed the worker at its sandbox's memory limit"}
	case w.exit.Status == jsproto.ExitHeapLimit:
		return &Failure{jsproto.CodeHeapLimit, limits.Exceeded(jsproto.CodeHeapLimit)}
	case w.exit.Status == jsproto.ExitStuck:
		return &Failure{jsproto.CodeInterrupted, limits.Exceeded(jsproto.CodeInterrupted)}
	case w.exit.PidsLimit:
		const message = "the worker's threads do not fit in its sandbox's pids limit; raise it with --pids"
		return &Failure{jsproto.CodeCrashed, message}
	case errors.Is(w.wireErr, wire.ErrProtocol), errors.Is(w.wireErr, wire.ErrVersion):
		return &Failure{jsproto.CodeCrashed, "the worker was stopped: " + w.wireErr.Error()}
	default:
		return &Failure{jsproto.CodeCrashed, fmt.Sprintf("the worker ended with status %d", w.exit.Status)}
	}
}
