package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
	// A set-id program has force through this mount only in the sandbox, and gives only the sandbox's ids.
	if err := p.mountLayers(target, unix.MS_NODEV, name, upper, work, lower...); err != nil {
		return err
	}
	return p.sealLater(at)
}

// mountLayers mounts upper over the part's stack, if it has one, over the lower layers.
func (p *Plan) mountLayers(target *os.File, flags uintptr, part, upper, work string, lower ...string) error {
	if err := p.localOwner().ensureDir(upper); err != nil {
		return err
	}
	if err := p.takeTopAttributes(part, upper, work); err != nil {
		return err
	}
	if err := prepareWorkDir(work); err != nil {
		return err
	}
	paths, closeAll, err := openLayers(slices.Concat([]string{upper, work}, p.stack(part), lower))
	defer closeAll()
	if err != nil {
		return err
	}
	layers := fmt.Sprintf("upperdir=%s,workdir=%s,lowerdir=%s", paths[0], paths[1], strings.Join(paths[2:], ":"))
	options := layers + "," + markOptions(p.Rootless)
	if p.Config.Throwaway {
		// This ignores fsync, and spares the unmount a sync of the host's whole file system.
		options += ",volatile"
	}
	err = unix.Mount("overlay", confined.FDPath(target), "overlay", flags, options)
	if errors.Is(err, unix.ENOSPC) {
		return fmt.Errorf("mount an overlay: %w; free some space, or if the sandbox has a disk limit, raise it", err)
	}
	if err != nil {
		return errorOf(ErrUnsupported, "mount an overlay in %s: %w; it needs Linux 5.12 with overlayfs, "+
			"and a --root on a local file system that is not itself an overlay", filepath.Dir(work), err)
	}
	return nil
}

// mountReadOnly shows two or more layers at target.
func (p *Plan) mountReadOnly(target string, lower []string) error {
	paths, closeAll, err := openLayers(lower)
	defer closeAll()
	if err != nil {
		return err
	}
	options := "lowerdir=" + strings.Join(paths, ":") + "," + markOptions(p.Rootless)
	if err := unix.Mount("overlay", target, "overlay", safeFlags|unix.MS_RDONLY, options); err != nil {
		return errorOf(ErrUnsupported, "mount an overlay: %w; it needs Linux 5.12 with overlayfs", err)
	}
	return nil
}

// openLayers returns descriptors that stand in for paths, which may hold commas and colons
// and would show in the sandbox's mount table.
func openLayers(folders []string) (paths []string, closeAll func(), err error) {
	var files []*os.File
	closeAll = func() {
		for _, file := range files {
			file.Close()
		}
	}
	for _, folder := range folders {
		file, err := os.OpenFile(folder, unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return nil, closeAll, err
		}
		files = append(files, file)
		paths = append(paths, confined.FDPath(file))
	}
	return paths, closeAll, nil
}

func (p *Plan) overlayTarget(at string) (*os.File, error) {
	if at == "/" {
		return p.locate(at)
	}
	return p.mountPoint(at, true)
}

// markOptions say how an overlay marks its deleted and renamed folders.
func markOptions(rootless bool) string {
	if rootless {
		return plainOverlay + ",userxattr"
	}
	return plainOverlay + ",redirect_dir=on"
}

// prepareWorkDir also removes the mark by which a volatile overlay forbids the next mount.
func prepareWorkDir(work string) error {
	err := os.Mkdir(work, 0o700)
	if errors.Is(err, fs.ErrExist) {
		return RemoveAll(filepath.Join(work, "work", "incompat"))
	}
	return err
}
