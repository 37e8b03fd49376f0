package rootfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"golang.org/x/sys/unix"
)

// The workspace outlasts the image, so it is no overlay on that. It gets a copy of the image's.

const (
	// seedDraft is the copy while it is made, out of any running sandbox's reach.
	seedDraft = ".nativesandbox-workspace-draft"
	// seedMark, in a Config's Dir, says that the copy is done, so that what the sandbox removes stays away.
	seedMark = "workspace-seeded"
)

// seedWorkspace adds to the workspace, once, what the image has in /workspace. It replaces nothing.
// The draft goes in scratch, which is on the same mount.
func (p *Plan) seedWorkspace(workspace, scratch string) error {
	folder := p.imageFolder("workspace")
	mark := filepath.Join(p.Config.Dir, seedMark)
	if folder == "" || p.Config.Rehearsal || p.Config.Seeded || exists(mark) {
		return nil
	}
	source := filepath.Join(p.imageRoot, folder)
	entries, err := os.ReadDir(source)
	if err != nil || len(entries) == 0 {
		return err
	}
	draft := filepath.Join(scratch, seedDraft)
	err = p.draftSeed(source, draft)
	if err == nil {
		err = moveSeed(draft, workspace)
	}
	if err := errors.Join(err, RemoveAll(draft)); err != nil {
		return fmt.Errorf("copy the image's /workspace: %w; if it does not fit, free some space or raise --disk", err)
	}
	return os.Mkdir(mark, 0o700)
}

// draftSeed copies source to draft, with its owners.
func (p *Plan) draftSeed(source, draft string) error {
	if err := RemoveAll(draft); err != nil { // a killed start may have left one
		return err
	}
	if err := os.Mkdir(draft, 0o700); err != nil {
		return err
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Open(draft)
	if err != nil {
		return err
	}
	defer to.Close()
	transfer := confined.Copy{
		From:   confined.Root{Dir: from, UID: os.Geteuid()},
		To:     confined.Root{Dir: to, UID: os.Geteuid()},
		Source: "/",
		Target: "/",
	}
	if _, err := transfer.Run(context.Background()); err != nil {
		return err
	}
	err = filepath.WalkDir(draft, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == draft {
			return err
		}
		return copyAttributes(source+path[len(draft):], path)
	})
	if err != nil || p.Config.Throwaway {
		return err
	}
	return os.NewSyscallError("syncfs", unix.Syncfs(int(to.Fd()))) // or a power cut could leave empty files
}

func moveSeed(draft, into string) error {
	workspace, err := os.OpenFile(into, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer workspace.Close()
	return moveMissing(draft, workspace)
}

// moveMissing moves into a folder of the workspace what it lacks. A sandbox may be using that folder,
// so each step takes one name and follows no link.
func moveMissing(from string, to *os.File) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(from, entry.Name())
		err := unix.Renameat2(unix.AT_FDCWD, path, int(to.Fd()), entry.Name(), unix.RENAME_NOREPLACE)
		if errors.Is(err, fs.ErrExist) {
			err = mergeFolder(path, entry, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mergeFolder goes on beneath a name that both sides have, if it is a folder on both.
func mergeFolder(path string, entry fs.DirEntry, parent *os.File) error {
	if !entry.IsDir() {
		return nil
	}
	folder, err := confined.OpenAt(int(parent.Fd()), entry.Name(), unix.O_PATH|unix.O_DIRECTORY,
		unix.RESOLVE_NO_SYMLINKS)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil
	}
	if err != nil {
		return err
	}
	defer folder.Close()
	return moveMissing(path, folder)
}
