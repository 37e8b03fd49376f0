package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
	"golang.org/x/sys/unix"
)

const (
	upperSuffix = "-upper"
	workSuffix  = "-work"
)

// Changes lists the folders in a Config's Dir that hold what the sandbox wrote. A copy of them is a whole Dir.
func Changes(dir string) ([]string, error) {
	paths, err := listDir(dir)
	var changes []string
	for _, path := range paths {
		if name := filepath.Base(path); strings.HasSuffix(name, upperSuffix) || name == seedMark || name == givenMark {
			changes = append(changes, path)
		}
	}
	return changes, err
}

// hasChanges says whether an earlier start had a writable root.
func (p *Plan) hasChanges() bool { return exists(filepath.Join(p.Config.Dir, "root"+upperSuffix)) }

// changesInMemory says whether the upper layers are on the stage, since nothing in them is to be kept.
func (p *Plan) changesInMemory() bool {
	return p.Config.Rehearsal || p.Config.ReadOnly && !p.hasChanges()
}

// mountOverlay mounts the lower layers at a path of the sandbox, and keeps the changes in a folder called name.
func (p *Plan) mountOverlay(name, at string, lower ...string) error {
	target, err := p.overlayTarget(at)
	if err != nil {
		return err
	}
	defer target.Close()
	dir := p.Config.Dir
	if p.changesInMemory() {
		dir = stage
	}
	upper, work := filepath.Join(dir, name+upperSuffix), filepath.Join(dir, name+workSuffix)
	if err := p.mountLayers(target, name, upper, work, lower...); err != nil {
		return err
	}
	return p.sealLater(at)
}

// mountLayers mounts upper over the part's stack, if it has one, over the lower layers.
func (p *Plan) mountLayers(target *os.File, part, upper, work string, lower ...string) error {
	if err := p.localOwner().ensureDir(upper); err != nil {
		return err
	}
	if err := p.takeTopAttributes(part, upper, work); err != nil {
		return err
	}
	if err := prepareWorkDir(work); err != nil {
		return err
	}
	overlay := layers.Overlay{
		Lower:    append(p.stack(part), lower...),
		Upper:    upper,
		Work:     work,
		Rootless: p.Rootless,
		Volatile: p.Config.Throwaway,
	}
	// A set-id program has force through this mount only in the sandbox, and gives only the sandbox's ids.
	err := overlay.Mount(confined.FDPath(target), unix.MS_NODEV)
	// With no room for its own folder in work, the kernel reports nothing and mounts it read-only for good.
	if err == nil && !exists(filepath.Join(work, "work")) {
		err = fmt.Errorf("it would be read-only: %w", unix.ENOSPC)
	}
	return explainOverlay(err)
}

// explainOverlay gives the error of mounting one, if any, its remedy.
func explainOverlay(err error) error {
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist):
		return err
	case errors.Is(err, unix.ENOSPC):
		return fmt.Errorf("mount an overlay: %w; free some space, or if the sandbox has a disk limit, raise it", err)
	}
	return errorOf(ErrUnsupported, "mount an overlay: %w; it needs Linux 5.12 with overlayfs, "+
		"and a --root on a local file system that is not itself an overlay", err)
}

func (p *Plan) overlayTarget(at string) (*os.File, error) {
	if at == "/" {
		return p.locate(at)
	}
	return p.mountPoint(at, true)
}

// prepareWorkDir also removes the mark by which a volatile overlay forbids the next mount.
func prepareWorkDir(work string) error {
	err := os.Mkdir(work, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return RemoveAll(filepath.Join(work, "work", "incompat"))
	}
	return err
}
