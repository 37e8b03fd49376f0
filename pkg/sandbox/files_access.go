package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
)

type access bool

const reading, writing access = false, true

// sandboxPath does not clean, because what ".." means after a link is for the kernel to say.
func sandboxPath(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return Workspace + "/" + name
}

func checkPath(name string) error {
	if strings.ContainsRune(name, 0) {
		return errorOf(ErrInvalid, "the path %.80q holds a NUL", name)
	}
	return nil
}

// onFiles calls do with the sandbox's file system, and the absolute path of name in it.
func (s *Sandbox) onFiles(
	ctx context.Context, name string, how access, do func(root confined.Root, path string) error,
) error {
	if err := checkPath(name); err != nil {
		return err
	}
	name = sandboxPath(name)
	if held := s.heldRoot; held != nil {
		return s.onRoot(confined.Root{Dir: held.Dir, UID: held.UID, GID: held.GID}, name, how, do)
	}
	owner, err := s.m.host.Owner()
	if err != nil {
		return err
	}
	dir, release, err := s.build.OpenRoot(ctx)
	if errors.Is(err, ErrNotRunning) && how == reading && s.isInWorkspace(name) {
		// The workspace outlives the sandbox, and reading it should not take a rebuild.
		dir, err = s.openWorkspaceAlone(ctx)
		name = "/" + strings.TrimPrefix(name[len(Workspace):], "/")
		release = func() { dir.Close() }
	}
	if err != nil {
		return err
	}
	defer release()
	if how == writing {
		done, err := s.build.BeginWrite(ctx)
		if err != nil {
			return err
		}
		defer done()
	}
	return s.onRoot(confined.Root{Dir: dir, UID: owner.UID, GID: owner.GID}, name, how, do)
}

// onRoot is the end of onFiles, once the root is open.
func (s *Sandbox) onRoot(
	root confined.Root, path string, how access, do func(root confined.Root, path string) error,
) (err error) {
	if how == writing {
		root.Maker, err = s.fileMaker(root)
		if err != nil {
			return err
		}
	}
	return explainFileError(do(root, path))
}

func (s *Sandbox) isInWorkspace(name string) bool {
	if !confined.Within(Workspace, name) || slices.Contains(strings.Split(name, "/"), "..") {
		return false
	}
	covers := func(mount records.Mount) bool { return confined.Within(mount.Target, path.Clean(name)) }
	return !slices.ContainsFunc(s.build.Record.Settings.Mounts, covers)
}

func (s *Sandbox) openWorkspaceAlone(ctx context.Context) (*os.File, error) {
	held, err := s.build.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	return s.build.ViewWorkspace(ctx, held)
}

func explainFileError(err error) error {
	switch {
	case errors.Is(err, confined.ErrSpecial):
		return errorOf(ErrInvalid, "%w; use a command in the sandbox for that", err)
	case errors.Is(err, confined.ErrTooLarge), errors.Is(err, fs.ErrInvalid):
		return errorOf(ErrInvalid, "%w", err)
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%w; remove some files, or if the sandbox has a disk limit, "+
			"raise it with `nativesandbox create --disk`", err)
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; write beneath %s instead", err, Workspace)
	}
	return err
}
