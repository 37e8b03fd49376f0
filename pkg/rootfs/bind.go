package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"golang.org/x/sys/unix"
)

// cloneTree copies the mounts at source without attaching them anywhere.
func cloneTree(source string, resolve uint64) (*os.File, error) {
	file, err := confined.OpenAt(unix.AT_FDCWD, source, unix.O_PATH, resolve)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	fd, err := unix.OpenTree(int(file.Fd()), "", flags)
	if err != nil {
		return nil, &fs.PathError{Op: "bind", Path: source, Err: err}
	}
	return os.NewFile(uintptr(fd), source), nil
}

// restrict takes from the host's files the force of their set-id bits, and their devices.
func restrict(tree *os.File, readOnly bool) error {
	var attributes uint64 = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	if readOnly {
		attributes |= unix.MOUNT_ATTR_RDONLY
	}
	return setAttributes(tree, attributes)
}

func setAttributes(tree *os.File, attributes uint64) error {
	attr := unix.MountAttr{Attr_set: attributes}
	if err := unix.MountSetattr(int(tree.Fd()), "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr); err != nil {
		return errorOf(ErrUnsupported, "restrict the mount of %s: %w; this needs Linux 5.12", tree.Name(), err)
	}
	return nil
}

func (p *Plan) bind(mount Mount) error {
	tree, err := cloneTree(mount.Source, 0)
	if err != nil {
		return err
	}
	defer tree.Close()
	return p.attach(tree, mount)
}

// bindWorkspace leaves set-id bits their force, as in the rest of the sandbox's own files.
func (p *Plan) bindWorkspace() error {
	tree, err := cloneTree(p.Config.Workspace, 0)
	if err != nil {
		return err
	}
	defer tree.Close()
	if err := setAttributes(tree, unix.MOUNT_ATTR_NODEV); err != nil {
		return err
	}
	return p.moveTo(tree, "/workspace")
}

// bindShifted follows no link in the source, since a sandbox may have put one there since it was checked.
func (p *Plan) bindShifted(mount Mount) error {
	tree, err := cloneTree(mount.Source, unix.RESOLVE_NO_SYMLINKS)
	if errors.Is(err, unix.ELOOP) {
		return errorOf(ErrInvalid, "the source now passes through a symbolic link; "+
			"check it, and create the sandbox again")
	} else if err != nil {
		return err
	}
	defer tree.Close()
	info, err := tree.Stat()
	if err != nil {
		return err
	}
	if !p.Rootless {
		// With no shift the sandbox has the rights of any other user, which may be enough.
		needed := fs.FileMode(0o006)
		if mount.ReadOnly {
			needed = 0o004
		}
		err := shiftOwners(tree, ownerAsUser(ownerOf(info), p.user, p.Owner))
		if err != nil && info.Mode()&needed != needed {
			return errorOf(ErrUnsupported, "its file system has no id-mapped mounts (%w); "+
				"move it to ext4, XFS or Btrfs, open it to other users, or use `nativesandbox cp`", err)
		}
	}
	return p.attach(tree, mount)
}

func (p *Plan) attach(tree *os.File, mount Mount) error {
	if err := restrict(tree, mount.ReadOnly); err != nil {
		return err
	}
	return p.moveTo(tree, mount.Target)
}

func (p *Plan) moveTo(tree *os.File, name string) error {
	info, err := tree.Stat()
	if err != nil {
		return err
	}
	target, err := p.mountPoint(name, info.IsDir())
	if err != nil {
		return err
	}
	defer target.Close()
	const byDescriptors = unix.MOVE_MOUNT_F_EMPTY_PATH | unix.MOVE_MOUNT_T_EMPTY_PATH
	if err := unix.MoveMount(int(tree.Fd()), "", int(target.Fd()), "", byDescriptors); err != nil {
		return fmt.Errorf("mount %s: %w; a folder goes over a folder, and a file over a file", name, err)
	}
	return nil
}

// locate opens a path of the sandbox, with links resolved as they will be there.
func (p *Plan) locate(name string) (*os.File, error) {
	dir, err := os.OpenFile(stageRoot, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return confined.Root{Dir: dir}.Locate(name)
}

// mountPoint opens name, making it if need be. The image and the overlay are
// hostile, so links resolve as they will in the sandbox and never lead out.
func (p *Plan) mountPoint(name string, isDir bool) (point *os.File, err error) {
	dir, err := os.OpenFile(stageRoot, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	owner := p.localOwner()
	root := confined.Root{Dir: dir, UID: owner.UID, GID: owner.GID}
	point, err = root.Locate(name)
	if errors.Is(err, fs.ErrNotExist) {
		point, err = root.Ensure(name, isDir)
	}
	if err != nil {
		return nil, fmt.Errorf("make the mount point %s: %w", name, err)
	}
	// A mount over the root itself would take the place of all that was set up.
	rootInfo, rootErr := dir.Stat()
	info, err := point.Stat()
	if err != nil || rootErr != nil || os.SameFile(info, rootInfo) {
		point.Close()
		return nil, errorOf(ErrInvalid, "the mount point %s leads to the sandbox's root; choose another", name)
	}
	return point, nil
}
