package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

const (
	exitFailure        = 1
	exitUsage          = 2
	exitProgramFailure = 125 // our own failure in a command that runs a program
	exitNotFound       = 127
)

// exitStatus is an error that ends the process with that status and prints nothing.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// usageErrorf reports a wrong call.
func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// report prints a command's error and returns the status to exit with.
func report(err error, runsProgram bool) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	notef("%v", err)
	if runsProgram {
		return exitProgramFailure
	}
	if _, wrongCall := errors.AsType[usageError](err); wrongCall {
		return exitUsage
	}
	return exitFailure
}

// notef prints progress or a reason to stderr, with control characters escaped.
func notef(format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	fmt.Fprintln(os.Stderr, "nativesandbox:", strings.Join(lines, "\n"))
}
