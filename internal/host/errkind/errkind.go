// Package errkind gives an error a kind that errors.Is finds. It holds the kinds that the packages beneath
// pkg/sandbox return, which exports and describes them.
package errkind

import (
	"errors"
	"fmt"
)

// The kinds of a sandbox's errors.
var (
	ErrInvalid     = errors.New("invalid request")
	ErrNotFound    = errors.New("no such sandbox")
	ErrRebuilt     = errors.New("the sandbox was rebuilt")
	ErrNotRunning  = errors.New("the sandbox is not running")
	ErrInUse       = errors.New("the memory is in use")
	ErrUnsupported = errors.New("this host cannot run the sandbox")
	ErrDamaged     = errors.New("damaged record")
	ErrVersion     = errors.New("version mismatch")
)

// Errorf is fmt.Errorf for an error of a kind. The message does not repeat the kind's text.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Errorf(format, args...)}
}

type kindError struct{ kind, cause error }

func (e *kindError) Error() string   { return e.cause.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.cause} }
