// Package rootfs makes the file system that a sandbox sees. The host side
// prepares a plan, and a process in a mount namespace of its own carries it
// out, so that nothing is ever mounted in the host's:
//
//	store := rootfs.NewStore(dir, owner)
//	image, err := store.Resolve(ctx, rootfs.Host)
//	if err != nil { ... }
//	plan, err := store.Prepare(rootfs.Config{Image: image, Dir: build, Workspace: workspace})
//	if err != nil { ... }
//	root, err := plan.Mount() // in the new namespace
package rootfs

import (
	"errors"

	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
)

// Errors to test for with errors.Is.
var (
	// ErrInvalid means that an image's name or a mount is malformed or unsafe.
	ErrInvalid = errors.New("invalid root file system")
	// ErrUnsupported means that the kernel or the state folder's file system lacks something.
	ErrUnsupported = errors.New("unsupported root file system")
	// ErrNoImage means that the store does not hold the image.
	ErrNoImage = errors.New("no such image")
	// ErrInUse means that a sandbox or a snapshot uses the image.
	ErrInUse = errors.New("the image is in use")
	// ErrNoSnapshot means that the store does not hold the snapshot.
	ErrNoSnapshot = errors.New("no such snapshot")
	// ErrExists means that the name is taken.
	ErrExists = errors.New("the name is taken")
)

func errorOf(kind error, format string, args ...any) error {
	return errkind.Errorf(kind, format, args...)
}
