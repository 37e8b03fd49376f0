package sandbox

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/storage/disk"
	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// Errors to test for with errors.Is. The messages that wrap them say what to do next.
var (
	// ErrInvalid means that a Spec, a Command or a name is malformed. Nothing was changed.
	ErrInvalid = errors.New("invalid request")
	// ErrNotFound means that no sandbox has the name.
	ErrNotFound = errors.New("no such sandbox")
	// ErrRebuilt means that the handle is of an earlier build. Get returns the current one.
	ErrRebuilt = errors.New("the sandbox was rebuilt")
	// ErrNotRunning means that the sandbox is in a state that does not allow the call.
	ErrNotRunning = errors.New("the sandbox is not running")
	// ErrPaused means that the sandbox must be resumed first.
	ErrPaused = errors.New("the sandbox is paused")
	// ErrPidsLimit means that the sandbox has no room for another process.
	ErrPidsLimit = errors.New("the pids limit is reached")
	// ErrInUse means that an Update would take away memory that the sandbox is using.
	ErrInUse = errors.New("the memory is in use")
	// ErrUnsupported means that this host cannot enforce a limit or lacks a helper.
	ErrUnsupported = errors.New("this host cannot run the sandbox")
	// ErrDamaged means that the sandbox's record cannot be read. Its workspace is untouched.
	ErrDamaged = errors.New("damaged record")
	// ErrVersion means that a record or a running agent belongs to another release.
	ErrVersion = errors.New("version mismatch")
	// ErrNoImage means that no stored image has the reference or the digest.
	ErrNoImage = rootfs.ErrNoImage
	// ErrImageInUse means that a sandbox uses the image.
	ErrImageInUse = rootfs.ErrInUse
)

// kindError is of one of the kinds above without repeating the kind's text.
type kindError struct{ kind, cause error }

func (e *kindError) Error() string   { return e.cause.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.cause} }

func errorOf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Errorf(format, args...)}
}

func notFound(name string) error {
	return errorOf(ErrNotFound, "no sandbox is named %q; `nativesandbox ls` lists them and `nativesandbox create` makes one", name)
}

// classify gives the errors of the packages beneath this one their kind, and a full disk its remedy.
func classify(err error) error {
	switch {
	case errors.Is(err, cgroup.ErrUnsupported), errors.Is(err, netns.ErrUnsupported), errors.Is(err, rootfs.ErrUnsupported), errors.Is(err, disk.ErrUnsupported):
		return errorOf(ErrUnsupported, "%w", err)
	case errors.Is(err, rootfs.ErrInvalid):
		return errorOf(ErrInvalid, "%w", err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; free some space on the state folder's disk, for instance with `nativesandbox rm`", err)
	}
	return err
}
