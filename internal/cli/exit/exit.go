// Package exit turns the error of a command into its message and the status of the process.
package exit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/cli/printer"
	"github.com/urfave/cli/v2"
)

// The statuses that nativesandbox itself gives or looks for.
const (
	Failure        = 1
	Usage          = 2
	ProgramFailure = 125 // our own failure in a command that runs a program
	NotFound       = 127
)

// Status is an error that ends the process with that status and prints nothing.
type Status int

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef reports a wrong call.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Report prints a command's error and returns the status to exit with.
func Report(err error, runsProgram bool) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[Status](err); ok {
		return int(status)
	}
	printer.Notef("%v", err)
	if runsProgram {
		return ProgramFailure
	}
	if _, wrongCall := errors.AsType[usageError](err); wrongCall {
		return Usage
	}
	return Failure
}

// AsUsage makes err a wrong call.
func AsUsage(err error) error { return usageError{err} }

// SignalContext ends at the first SIGINT or SIGTERM. A second one kills the process.
func SignalContext(c *cli.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
