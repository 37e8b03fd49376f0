package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/internal/cli/exit"
	"github.com/nativesandbox/nativesandbox/internal/cli/flagset"
	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

func attachCommand() *cli.Command {
	return &cli.Command{
		Name:      "attach",
		Usage:     "follow the output of a detached process, and type into it",
		ArgsUsage: "NAME ID",
		Description: "Input needs a process that was started with -i or -t. To leave it running, press Ctrl-C,\n" +
			"or Ctrl-P and then Ctrl-Q if it has a terminal.\n" + processStatusHelp,
		Flags: []cli.Flag{
			flagset.Switch("tty", "pass on every escape sequence, as an editor or a shell needs", "t"),
			flagset.Switch("close-stdin", "end the process's standard input when yours ends"),
		},
		Action: runAttach,
	}
}

func runAttach(c *cli.Context) error {
	process, err := findProcess(c)
	if err != nil {
		return err
	}
	ctx, leave := context.WithCancelCause(c.Context)
	defer leave(nil)
	leaveOnSignal(leave)
	restore, err := connectInput(ctx, process, c.Bool("close-stdin"), leave)
	if err != nil {
		return err
	}
	options := sandbox.LogOptions{Follow: true, OnDropped: noteDropped}
	options.Stdout, options.Stderr = outputsFor(c, nil, nil)
	read, err := process.Logs(ctx, options)
	restore()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return err
	}
	if read.Ending == nil {
		return errors.New("the agent did not say how the process ended")
	}
	explainDetachedEnding(process, *read.Ending)
	return exit.Status(read.Ending.ExitCode)
}

// leaveOnSignal lets attach put the terminal back before it exits. A second signal kills it.
func leaveOnSignal(leave context.CancelCauseFunc) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	go func() {
		received := <-signals
		signal.Stop(signals)
		leave(exit.Status(128 + received.(syscall.Signal)))
	}()
}

// connectInput passes on standard input, if the process takes any. restore puts the terminal back.
func connectInput(
	ctx context.Context, process *api.Detached, closeAtEnd bool, leave context.CancelCauseFunc,
) (restore func(), err error) {
	restore = func() {}
	info, err := process.Info(ctx)
	if err != nil {
		return nil, err
	}
	if closeAtEnd && info.Terminal {
		return nil, exit.Usagef("--close-stdin is for a process with no terminal; send this one Ctrl-D")
	}
	input, err := process.OpenInput(ctx)
	if errors.Is(err, sandbox.ErrNoInput) {
		return restore, nil
	}
	if err != nil {
		return nil, err
	}
	var keys io.Writer = input
	if info.Terminal && term.IsTerminal(0) {
		printer.Notef("attached; Ctrl-P and then Ctrl-Q leaves the process running")
		restore = makeRaw()
		keys = &detachKeys{input: input}
		followTerminalSize(input)
	}
	go func() {
		_, err := io.Copy(keys, os.Stdin) // a process need not read all of its input
		if errors.Is(err, errDetached) {
			leave(exit.Status(0))
		}
		failure, ok := errors.AsType[*os.PathError](err)
		if closeAtEnd && ok && failure.Op == "read" && !errors.Is(err, syscall.EBADF) {
			leave(fmt.Errorf("the process got only a part of its input, which stays open: %w", err))
		} else if closeAtEnd {
			input.Close()
			_ = process.CloseStdin(ctx) // it fails only if the process is gone, which its output shows
		}
	}()
	return restore, nil
}

func followTerminalSize(input *sandbox.Input) {
	changes := make(chan os.Signal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	_ = input.Resize(terminalSize())
	go func() {
		for range changes {
			_ = input.Resize(terminalSize())
		}
	}()
}

const (
	controlP = 0x10
	controlQ = 0x11
)

var errDetached = errors.New("detached")

// detachKeys passes on keys until Ctrl-P is followed by Ctrl-Q, and then fails with errDetached.
type detachKeys struct {
	input    io.Writer
	holdingP bool
}

func (d *detachKeys) Write(keys []byte) (int, error) {
	var passed []byte
	for _, key := range keys {
		if d.holdingP && key == controlQ {
			_, _ = d.input.Write(passed)
			return 0, errDetached
		}
		if d.holdingP {
			passed = append(passed, controlP)
		}
		d.holdingP = key == controlP
		if !d.holdingP {
			passed = append(passed, key)
		}
	}
	_, _ = d.input.Write(passed) // the keys must still detach from a process that has closed its terminal
	return len(keys), nil
}
