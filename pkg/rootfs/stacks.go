package rootfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
	"golang.org/x/sys/unix"
)

// This file shows a sandbox the snapshot that it started from.

// claimStacks keeps the diffs of a Config, and returns their folders.
func (s *Store) claimStacks(config Config) (claimed []string, err error) {
	for _, stack := range config.Stacks {
		err := s.claimDiffs(stack, config.Dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, errorOf(ErrNoSnapshot, "the snapshot was removed meanwhile; choose another")
		} else if err != nil {
			return nil, err
		}
		for _, layer := range stack {
			claimed = append(claimed, s.diffDir(layer.ID))
		}
	}
	return claimed, nil
}

// stack returns the folders that lie directly beneath the upper layer of a part, top first.
func (p *Plan) stack(part string) (folders []string) {
	for _, layer := range p.Config.Stacks[part] {
		folders = append(folders, filepath.Join(p.Diffs, layer.ID, layers.Files))
	}
	return folders
}

// hasReplaced says whether the sandbox, or its snapshot, has something of its own at a name in the top of its root.
func (p *Plan) hasReplaced(name string) bool {
	changes := append(p.stack("root"), filepath.Join(p.Config.Dir, "root"+upperSuffix))
	return slices.ContainsFunc(changes, func(folder string) bool { return exists(filepath.Join(folder, name)) })
}

// takeTopAttributes is for an upper layer that has never been mounted, as the top of an overlay has that one's.
func (p *Plan) takeTopAttributes(part, upper, work string) error {
	stack := p.stack(part)
	if len(stack) == 0 || exists(work) || !isEmpty(upper) {
		return nil
	}
	return layers.CopyFolderAttributes(stack[0], upper, p.Rootless)
}

func isEmpty(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	_, err = folder.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// mountStackedWorkspace makes Config.Workspace the upper layer of an overlay.
func (p *Plan) mountStackedWorkspace() error {
	target, err := p.mountPoint("/workspace", true)
	if err != nil {
		return err
	}
	defer target.Close()
	upper := p.Config.Workspace
	work := filepath.Join(p.Config.Dir, WorkspacePart+workSuffix)
	if p.Config.Rehearsal {
		upper = filepath.Join(stage, WorkspacePart+upperSuffix)
		work = filepath.Join(stage, WorkspacePart+workSuffix)
	}
	if err := p.mountLayers(target, WorkspacePart, upper, work); err != nil {
		return err
	}
	// No rename leads into an overlay. A draft may be made in this one, which no other build can have mounted.
	workspace, err := p.locate("/workspace")
	if err != nil {
		return err
	}
	defer workspace.Close()
	path := confined.FDPath(workspace)
	return p.seedWorkspace(path, path)
}

// PlanWorkspace returns a plan that serves only for OpenWorkspace.
func (s *Store) PlanWorkspace(config Config) *Plan {
	config.Rehearsal = true
	return s.newPlan(config)
}

// OpenWorkspace returns, for reading, the whole workspace of a sandbox that has Stacks and does not run.
// It needs a mount namespace as Mount does, but the folder outlasts that.
func (p *Plan) OpenWorkspace() (*os.File, error) {
	if err := mountStage(); err != nil {
		return nil, err
	}
	if err := errors.Join(p.mountDisk(), os.Mkdir(stageRoot, 0o755)); err != nil {
		return nil, err
	}
	view := layers.Overlay{Lower: append([]string{p.Config.Workspace}, p.stack(WorkspacePart)...), Rootless: p.Rootless}
	if err := view.Mount(stageRoot, safeFlags|unix.MS_RDONLY); err != nil {
		return nil, explainOverlay(err)
	}
	return os.Open(stageRoot)
}
