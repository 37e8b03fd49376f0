package sandbox

import (
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// Errors to test for with errors.Is. The messages that wrap them say what to do next.
var (
	// ErrInvalid means that a Spec, a Command or a name is malformed. Nothing was changed.
	ErrInvalid = errkind.ErrInvalid
	// ErrNotFound means that no sandbox has the name.
	ErrNotFound = errkind.ErrNotFound
	// ErrRebuilt means that the handle is of an earlier build. Get returns the current one.
	ErrRebuilt = errkind.ErrRebuilt
	// ErrNotRunning means that the sandbox is in a state that does not allow the call.
	ErrNotRunning = errkind.ErrNotRunning
	// ErrPaused means that the sandbox must be resumed first.
	ErrPaused = errors.New("the sandbox is paused")
	// ErrPidsLimit means that the sandbox has no room for another process.
	ErrPidsLimit = errors.New("the pids limit is reached")
	// ErrNoProcess means that the sandbox knows no detached process of that id.
	ErrNoProcess = errors.New("no such process")
	// ErrNoInput means that a detached process has no standard input or terminal to write to.
	ErrNoInput = errors.New("the process takes no input")
	// ErrOutputLost means that an Attachment or a Watch fell too far behind to be given everything.
	ErrOutputLost = errors.New("the reader fell too far behind")
	// ErrWatchLimit means that a Watch needs more than the sandbox's share of inotify.
	ErrWatchLimit = errors.New("the limit on watches is reached")
	// ErrInUse means that an Update would take away memory that the sandbox is using.
	ErrInUse = errkind.ErrInUse
	// ErrUnsupported means that this host cannot enforce a limit or lacks a helper.
	ErrUnsupported = errkind.ErrUnsupported
	// ErrDamaged means that the sandbox's record cannot be read. Its workspace is untouched.
	ErrDamaged = errkind.ErrDamaged
	// ErrVersion means that a record or a running agent belongs to another release.
	ErrVersion = errkind.ErrVersion
	// ErrNoImage means that no stored image has the reference or the digest.
	ErrNoImage = rootfs.ErrNoImage
	// ErrImageInUse means that a sandbox or a snapshot uses the image.
	ErrImageInUse = rootfs.ErrInUse
	// ErrNoSnapshot means that no snapshot has the name.
	ErrNoSnapshot = rootfs.ErrNoSnapshot
	// ErrExists means that the name for a snapshot or a fork is taken.
	ErrExists = rootfs.ErrExists
)

func errorOf(kind error, format string, args ...any) error {
	return errkind.Errorf(kind, format, args...)
}
