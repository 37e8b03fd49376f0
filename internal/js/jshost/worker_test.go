package jshost

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/nativesandbox/nativesandbox/internal/js/jsproto"
	"github.com/nativesandbox/nativesandbox/internal/js/wire"
)

// These tests play the worker themselves, since the real one cannot be made to break the protocol.

func startWith(t *testing.T, launch Launch) *Worker {
	t.Helper()
	worker, err := Start(Runtime{}, launch, Warm{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(worker.Kill)
	return worker
}

// peer is the worker's end of the socket.
type peer struct {
	conn   *wire.Conn
	opened chan *wire.Stream // by the host
}

func startPeer(t *testing.T) (*Worker, peer) {
	t.Helper()
	opened := make(chan *wire.Stream, 16)
	conns := make(chan *wire.Conn, 1)
	worker := startWith(t, func(ctx context.Context, _ []string, socket *os.File) (Exit, error) {
		conn := wire.New(socket, wire.Options{Accept: func(stream *wire.Stream, _ wire.Opening) { opened <- stream }})
		defer context.AfterFunc(ctx, conn.Close)()
		conns <- conn
		_ = conn.Serve() // it ends with the test
		return Exit{}, nil
	})
	return worker, peer{<-conns, opened}
}

// acceptProgram answers the next load.
func (p peer) acceptProgram() { _ = (<-p.opened).Send([]byte("{}")) }

func (p peer) load(t *testing.T, worker *Worker, config Config) *Program {
	t.Helper()
	go p.acceptProgram()
	program, err := worker.Load(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func wantFailure(t *testing.T, err error, code, text string) {
	t.Helper()
	failure, ok := errors.AsType[*Failure](err)
	if !ok || failure.Code != code || !strings.Contains(failure.Message, text) {
		t.Errorf("got %#v, want %s with %q", err, code, text)
	}
}

func TestTheDeathOfAWorkerHasAName(t *testing.T) {
	for name, test := range map[string]struct {
		exit       Exit
		code, text string
	}{
		"memory":  {Exit{Status: 137, OOM: true}, jsproto.CodeOOM, "memory limit"},
		"heap":    {Exit{Status: jsproto.ExitHeapLimit}, jsproto.CodeHeapLimit, "128 MiB"},
		"stuck":   {Exit{Status: jsproto.ExitStuck}, jsproto.CodeInterrupted, "interrupted"},
		"threads": {Exit{Status: 2, PidsLimit: true}, jsproto.CodeCrashed, "--pids"},
		"other":   {Exit{Status: 139}, jsproto.CodeCrashed, "status 139"},
	} {
		t.Run(name, func(t *testing.T) {
			worker := startWith(t, func(context.Context, []string, *os.File) (Exit, error) { return test.exit, nil })
			_, err := worker.Load(t.Context(), Config{Settings: jsproto.Settings{Limits: jsproto.DefaultLimits()}})
			wantFailure(t, err, test.code, test.text)
		})
	}
}

func TestALaunchThatFailsIsNotTheProgramsFailure(t *testing.T) {
	worker := startWith(t, func(context.Context, []string, *os.File) (Exit, error) { return Exit{}, fs.ErrPermission })
	if _, err := worker.Load(t.Context(), Config{}); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
}

func TestAWorkerThatIgnoresTheWallClockIsKilled(t *testing.T) {
	worker, peer := startPeer(t)
	limits := jsproto.DefaultLimits()
	limits.WallClock = 1
	program := peer.load(t, worker, Config{Settings: jsproto.Settings{Limits: limits}})
	task, err := program.Start(nil, nil, true, nil)
	if err != nil {
		t.Fatal(err)
	}
	_, err = task.Receive()
	wantFailure(t, err, jsproto.CodeTimeout, "wall-clock")
}

func TestALoadEndsWithItsContext(t *testing.T) {
	worker, peer := startPeer(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-peer.opened
		cancel()
	}()
	if _, err := worker.Load(ctx, Config{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestABadReportFailsTheLoad(t *testing.T) {
	for name, report := range map[string]string{"not JSON": "{", "too large": strings.Repeat(" ", maxReport) + "{}"} {
		t.Run(name, func(t *testing.T) {
			worker, peer := startPeer(t)
			go func() { _ = (<-peer.opened).Send([]byte(report)) }()
			if _, err := worker.Load(t.Context(), Config{}); err == nil {
				t.Error("the program loaded")
			}
		})
	}
}

func TestAScriptsStatusMustBeAByte(t *testing.T) {
	for _, reply := range []string{"", "256", "-1", "ok"} {
		worker, peer := startPeer(t)
		go func() {
			peer.acceptProgram()
			_ = (<-peer.opened).SendLast([]byte(reply))
		}()
		_, err := worker.RunScript(t.Context(), Config{})
		wantFailure(t, err, jsproto.CodeCrashed, "no exit status")
	}
}
