package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"golang.org/x/sys/unix"
)

// plainOverlay turns off the features that tie an upper layer to the inodes of the lower ones.
const plainOverlay = "index=off,metacopy=off,xino=off"

const (
	upperSuffix = "-upper"
	workSuffix  = "-work"
)

// Changes lists the folders in a Config's Dir that hold what the sandbox wrote. A copy of them is a whole Dir.
func Changes(dir string) ([]string, error) {
	paths, err := listDir(dir)
	var changes []string
	for _, path := range paths {
		if strings.HasSuffix(path, upperSuffix) || filepath.Base(path) == seedMark {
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
	if err := p.localOwner().ensureDir(upper); err != nil {
		return err
	}
	if err := prepareWorkDir(work); err != nil {
		return err
	}
	// Descriptors stand in for paths, which may hold commas and colons and would show in the sandbox's mount table.
	var paths []string
	for _, path := range append([]string{upper, work}, lower...) {
		file, err := os.OpenFile(path, unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		paths = append(paths, confined.FDPath(file))
	}
	layers := fmt.Sprintf("upperdir=%s,workdir=%s,lowerdir=%s", paths[0], paths[1], strings.Join(paths[2:], ":"))
	// A set-id program has force through this mount only in the sandbox, and gives only the sandbox's ids.
	err = unix.Mount("overlay", confined.FDPath(target), "overlay", unix.MS_NODEV, layers+","+p.overlayOptions())
	if errors.Is(err, unix.ENOSPC) {
		return fmt.Errorf("mount an overlay: %w; free some space, or if the sandbox has a disk limit, raise it", err)
	}
	if err != nil {
		return errorOf(ErrUnsupported, "mount an overlay in %s: %w; it needs Linux 5.12 with overlayfs, "+
			"and a --root on a local file system that is not itself an overlay", dir, err)
	}
	return p.sealLater(at)
}

func (p *Plan) overlayTarget(at string) (*os.File, error) {
	if at == "/" {
		return p.locate(at)
	}
	return p.mountPoint(at, true)
}

func (p *Plan) overlayOptions() string {
	options := plainOverlay + ",redirect_dir=on"
	if p.Rootless {
		options = plainOverlay + ",userxattr"
	}
	if p.Config.Throwaway {
		// This ignores fsync, and spares the unmount a sync of the host's whole file system.
		options += ",volatile"
	}
	return options
}

// prepareWorkDir also removes the mark by which a volatile overlay forbids the next mount.
func prepareWorkDir(work string) error {
	err := os.Mkdir(work, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return RemoveAll(filepath.Join(work, "work", "incompat"))
	}
	return err
}
