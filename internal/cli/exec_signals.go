package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"golang.org/x/term"
)

// startGrace is how long a signal waits for a command that is being started, before it cancels the start.
const startGrace = 500 * time.Millisecond

// signalRelay passes this process's signals to a command, or cancels ctx if there is none yet.
type signalRelay struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	started chan struct{}

	mutex       sync.Mutex
	process     *api.Process
	terminal    bool
	interrupted bool
}

func relaySignals(ctx context.Context) *signalRelay {
	r := &signalRelay{started: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 8)
	wanted := []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGWINCH, syscall.SIGPIPE,
	}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		wanted = append(wanted, syscall.SIGHUP)
	}
	signal.Notify(signals, wanted...)
	go func() {
		for received := range signals {
			select {
			case <-r.started:
			case <-time.After(startGrace):
			}
			r.relay(received.(syscall.Signal))
		}
	}()
	return r
}

func (r *signalRelay) relay(received syscall.Signal) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch {
	case received == syscall.SIGPIPE: // caught so that a write fails and `run` still cleans up
	case received == syscall.SIGWINCH:
		if r.terminal {
			_ = r.process.Resize(terminalSize())
		}
	case r.process == nil:
		r.cancel(exit.Status(128 + received))
	case received == syscall.SIGINT && r.interrupted: // the command sat out the first Ctrl-C
		_ = r.process.Kill()
		signal.Reset(syscall.SIGINT)
	default:
		r.interrupted = r.interrupted || received == syscall.SIGINT
		_ = r.process.Signal(received)
	}
}

func (r *signalRelay) forwardTo(process *api.Process, terminal bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.process = process
	r.terminal = terminal
	close(r.started)
	if terminal {
		_ = process.Resize(terminalSize()) // it may have changed during the start
	}
}

// explain turns the error of a call that a signal cancelled into that signal's status.
func (r *signalRelay) explain(err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Cause(r.ctx)
	}
	return err
}

func terminalSize() sandbox.TerminalSize {
	for fd := range 3 {
		columns, rows, err := term.GetSize(fd)
		if err == nil && columns > 0 {
			return sandbox.TerminalSize{Rows: uint16(rows), Columns: uint16(columns)}
		}
	}
	return sandbox.TerminalSize{Rows: 24, Columns: 80}
}

// makeRaw hands every key to the command, if standard input is a terminal.
func makeRaw() (restore func()) {
	state, err := term.MakeRaw(0)
	if err != nil {
		return func() {}
	}
	return func() { _ = term.Restore(0, state) }
}
