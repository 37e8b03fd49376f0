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

// onFiles calls do with the sandbox's file system, and the absolute path of name in it.
func (s *Sandbox) onFiles(ctx context.Context, name string, how access, do func(root confined.Root, path string) error) error {
	if strings.ContainsRune(name, 0) {
		return errorOf(ErrInvalid, "the path %.80q holds a NUL", name)
	}
	owner, err := s.m.owner()
	if err != nil {
		return err
	}
	name = sandboxPath(name)
	dir, release, err := s.openRoot(ctx)
	if errors.Is(err, ErrNotRunning) && how == reading && s.isInWorkspace(name) {
		// The workspace outlives the sandbox, and reading it should not take a rebuild.
		dir, err = s.openWorkspaceAlone(ctx)
		name, release = "/"+strings.TrimPrefix(name[len(Workspace):], "/"), func() { dir.Close() }
	}
	if err != nil {
		return err
	}
	defer release()
	if how == writing {
		done, err := s.beginWrite(ctx)
		if err != nil {
			return err
		}
		defer done()
	}
	return explainFileError(do(confined.Root{Dir: dir, UID: owner.UID, GID: owner.GID}, name))
}

func (s *Sandbox) isInWorkspace(name string) bool {
	return confined.Within(Workspace, name) && !slices.Contains(strings.Split(name, "/"), "..") &&
		!slices.ContainsFunc(s.record.Settings.Mounts, func(mount Mount) bool { return confined.Within(mount.Target, path.Clean(name)) })
}

func (s *Sandbox) openWorkspaceAlone(ctx context.Context) (*os.File, error) {
	held, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer held.release()
	return s.openWorkspace()
}

func explainFileError(err error) error {
	switch {
	case errors.Is(err, confined.ErrSpecial):
		return errorOf(ErrInvalid, "%w; use a command in the sandbox for that", err)
	case errors.Is(err, confined.ErrTooLarge), errors.Is(err, fs.ErrInvalid):
		return errorOf(ErrInvalid, "%w", err)
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%w; remove some files, or if the sandbox has a disk limit, raise it with `nativesandbox create --disk`", err)
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; write beneath %s instead", err, Workspace)
	}
	return err
}
