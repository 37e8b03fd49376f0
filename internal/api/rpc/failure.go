package rpc

import (
	"errors"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/api"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
	"golang.org/x/sys/unix"
)

// refusef reports a request that is malformed or over a limit.
func refusef(format string, args ...any) error {
	return api.Errorf(sandbox.ErrInvalid, format, args...)
}

func failureOf(err error) *failure {
	f := &failure{Code: codeEngine, Message: err.Error()}
	switch {
	case errors.Is(err, sandbox.ErrInvalid), errors.Is(err, sandbox.ErrNoInput), errors.Is(err, sandbox.ErrExists):
		f.Code = codeRefused
	case errors.Is(err, sandbox.ErrUnsupported):
		f.Code = codeUnsupported
	case errors.Is(err, sandbox.ErrNotFound), errors.Is(err, sandbox.ErrRebuilt), errors.Is(err, sandbox.ErrNotRunning),
		errors.Is(err, sandbox.ErrNoProcess), errors.Is(err, sandbox.ErrNoSnapshot):
		f.Code = codeGone
	case errors.Is(err, syscall.ECONNREFUSED):
		f.Errno = unix.ErrnoName(syscall.ECONNREFUSED)
	default:
		file, isFile := errors.AsType[api.FileError](err)
		errno, hasErrno := errors.AsType[syscall.Errno](err)
		if isFile && hasErrno {
			f.Errno = unix.ErrnoName(errno)
			f.Path = file.Path
		}
	}
	return f
}
