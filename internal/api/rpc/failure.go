package rpc

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"golang.org/x/sys/unix"
)

type failure struct {
	Code    string `json:"code"` // the SDK's SandboxErrorCode
	Message string `json:"message"`
	Errno   string `json:"errno,omitempty"` // with Path, for a failure of a workspace file
	Path    string `json:"path,omitempty"`
}

// kindError is of one of package sandbox's kinds, without the kind's text.
type kindError struct {
	kind    error
	message string
}

func (e kindError) Error() string { return e.message }
func (e kindError) Unwrap() error { return e.kind }

func errorOf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Sprintf(format, args...)}
}

// fileError is the failure of a call on a workspace file.
type fileError struct {
	error
	path string
}

func (e fileError) Unwrap() error { return e.error }

func failureOf(err error) *failure {
	f := &failure{Code: "engine", Message: err.Error()}
	switch {
	case errors.Is(err, sandbox.ErrInvalid):
		f.Code = "refused"
	case errors.Is(err, sandbox.ErrUnsupported):
		f.Code = "unsupported"
	case errors.Is(err, sandbox.ErrNotFound), errors.Is(err, sandbox.ErrRebuilt), errors.Is(err, sandbox.ErrNotRunning):
		f.Code = "gone"
	default:
		file, isFile := errors.AsType[fileError](err)
		if errno, ok := errors.AsType[syscall.Errno](err); ok && isFile {
			f.Errno, f.Path = unix.ErrnoName(errno), file.path
		}
	}
	return f
}
