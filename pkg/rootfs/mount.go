package rootfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/disk"
	"golang.org/x/sys/unix"
)

// The root is put together on a tmpfs, because a user namespace cannot reach
// into the state folder. It covers /dev/pts, which every host has, every user
// can reach, and nothing that starts a container needs.
const (
	stage          = "/dev/pts"
	stageRoot      = stage + "/root"
	stageTop       = stage + "/top"
	stageImage     = stage + "/image"
	stageUsr       = stage + "/usr"
	stagePublicUsr = stage + "/public-usr"
	stageEmpty     = stage + "/empty"
	stageDisk      = stage + "/disk"

	safeFlags = unix.MS_NOSUID | unix.MS_NODEV
)

// aptSettings keep apt from switching to a user of its own, which a sandbox may have no capability for.
// They also take from ping the NET_RAW that its package gives it, with which it could not start.
const aptSettings = `APT::Sandbox::User "root";
DPkg::Post-Invoke { "setcap -r /bin/ping 2>/dev/null || true"; };
`

// Mount builds the root and returns its path, with empty folders at /proc,
// /sys and /dev. Every thread of the calling process must be in a mount
// namespace made for the purpose; the mounts end with that namespace.
func (p *Plan) Mount() (string, error) {
	if err := mountStage(); err != nil {
		return "", err
	}
	defer func() {
		for _, mount := range p.rootMounts {
			mount.Close()
		}
	}()
	steps := []func() error{
		p.mountDisk, p.mountImage, p.mountRoot, p.mountUsr, p.makeWorkingDir, p.mountWorkspace, p.admitImageUser,
		p.mountTmp, p.mountUsers, p.mountBinds, p.seal,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return "", err
		}
	}
	if p.Config.Disk != nil {
		disk.FillReserve(stageDisk)
	}
	return stageRoot, nil
}

func mountStage() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return errorOf(ErrUnsupported, "make the mount namespace private: %w; "+
			"this needs CAP_SYS_ADMIN or user namespaces", err)
	}
	if err := unix.Mount("tmpfs", stage, "tmpfs", safeFlags, "mode=755,size=4m"); err != nil {
		return fmt.Errorf("mount a tmpfs: %w", err)
	}
	return nil
}

// localOwner is the sandbox's root as the mounting process sees it.
func (p *Plan) localOwner() Owner {
	if p.Rootless {
		return Owner{os.Geteuid(), os.Getegid()}
	}
	return p.Owner
}

// writeTop writes what is new at each start. It is in memory, so that a sandbox with a full disk still starts.
func (p *Plan) writeTop(dir string) error {
	top := &tree{root: dir, owner: p.localOwner()}
	for _, name := range []string{"proc", "sys", "dev", "workspace"} {
		top.dir(name, 0o755)
	}
	if p.placeFor("tmp") == "tmp" {
		top.dir("tmp", 0o777|fs.ModeSticky)
	}
	for _, bind := range p.Config.Binds { // these hide any link that the image has in their place
		info, err := os.Stat(bind.Source)
		if err == nil && info.IsDir() {
			top.dir(bind.Target, 0o755)
		} else {
			top.file(bind.Target, nil)
		}
	}
	etc := p.placeFor("etc")
	p.writeHostname(top, etc)
	top.file(etc+"/resolv.conf", p.Config.ResolvConf)
	if apt := p.imageFolder("etc/apt/apt.conf.d"); apt != "" {
		top.file(apt+"/00nativesandbox", []byte(aptSettings))
		p.keepAttributes(top, apt)
	}
	p.keepAttributes(top, etc)
	return top.err
}

// mountDisk moves Dir and Workspace to the disk, once the kernel has confirmed its size.
func (p *Plan) mountDisk() error {
	want := p.Config.Disk
	if want == nil {
		return nil
	}
	mount, err := disk.Open(want.Path)
	if err != nil {
		return errorOf(ErrUnsupported, "%w", err)
	}
	defer mount.Close()
	var stat unix.Statfs_t
	if err := errors.Join(unix.Fstatfs(int(mount.Fd()), &stat), os.Mkdir(stageDisk, 0o700)); err != nil {
		return err
	}
	if size := int64(stat.Blocks) * stat.Bsize; size > want.Bytes {
		return errorOf(ErrUnsupported, "the disk holds %d bytes, more than its limit of %d; "+
			"create the sandbox with a larger --disk", size, want.Bytes)
	}
	if err := unix.MoveMount(int(mount.Fd()), "", unix.AT_FDCWD, stageDisk, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount the disk: %w", err)
	}
	p.Config.Workspace = filepath.Join(stageDisk, disk.Workspace)
	if p.Config.Rehearsal {
		return nil
	}
	p.Config.Dir, err = disk.MakeBuild(stageDisk, want.Build)
	if err != nil {
		return fmt.Errorf("make an overlay on the sandbox's disk: %w; remove some files, or pass a larger --disk", err)
	}
	return nil
}

func (p *Plan) mountRoot() error {
	p.hadChanges = p.hasChanges()
	if p.Layer == "" && p.Config.ReadOnly && !p.hasChanges() && len(p.stack("root")) == 0 {
		if err := p.writeTop(stageRoot); err != nil {
			return err
		}
		if err := unix.Mount(stageRoot, stageRoot, "", unix.MS_BIND, ""); err != nil {
			return err
		}
		return p.sealLater("/")
	}
	if err := errors.Join(p.writeTop(stageTop), os.Mkdir(stageRoot, 0o755)); err != nil {
		return err
	}
	return p.mountOverlay("root", "/", append([]string{stageTop}, p.ImageFolders...)...)
}

// makeWorkingDir makes the image's WORKDIR in a root that is about to be sealed. In any other, its first command does.
func (p *Plan) makeWorkingDir() error {
	if !p.Config.ReadOnly || p.Config.Image.WorkingDir == "" {
		return nil
	}
	// If it cannot be made, the command that needs it says so, and others can still run.
	if folder, err := p.mountPoint(filepath.Join("/", p.Config.Image.WorkingDir), true); err == nil {
		folder.Close()
	}
	return nil
}

func (p *Plan) mountWorkspace() error {
	if p.Config.NoWorkspace {
		return nil
	}
	if len(p.stack(WorkspacePart)) > 0 {
		return p.mountStackedWorkspace()
	}
	if err := p.seedWorkspace(p.Config.Workspace, p.Config.Dir); err != nil {
		return err
	}
	return p.bindWorkspace()
}

func (p *Plan) mountTmp() error {
	if !p.Config.ReadOnly {
		return nil
	}
	target, err := p.mountPoint("/tmp", true)
	if err != nil {
		return err
	}
	defer target.Close()
	owner := p.localOwner()
	options := fmt.Sprintf("mode=1777,size=%d,uid=%d,gid=%d", cmp.Or(p.Config.TmpBytes, 64<<20), owner.UID, owner.GID)
	if err := unix.Mount("tmpfs", confined.FDPath(target), "tmpfs", safeFlags, options); err != nil {
		return fmt.Errorf("mount /tmp: %w", err)
	}
	return p.showImagesTmp(target)
}

func (p *Plan) mountUsers() error {
	// A parent sorts before what is mounted beneath it.
	byTarget := func(a, b Mount) int { return strings.Compare(a.Target, b.Target) }
	for _, mount := range slices.SortedFunc(slices.Values(p.Config.Mounts), byTarget) {
		if err := p.bindShifted(mount); err != nil {
			return fmt.Errorf("mount %s at %s: %w", mount.Source, mount.Target, err)
		}
	}
	return nil
}

func (p *Plan) mountBinds() error {
	for _, mount := range p.Config.Binds {
		mount.ReadOnly = true
		if err := p.bind(mount); err != nil {
			return err
		}
	}
	return nil
}

// sealLater notes the mount that is now at name, for seal. By then a user's mount may cover it.
func (p *Plan) sealLater(name string) error {
	if !p.Config.ReadOnly {
		return nil
	}
	mount, err := p.locate(name)
	if err != nil {
		return err
	}
	p.rootMounts = append(p.rootMounts, mount)
	return nil
}

// seal makes the root read-only, once every mount point in it has been made.
func (p *Plan) seal() error {
	readOnly := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	for _, mount := range p.rootMounts {
		if err := unix.MountSetattr(int(mount.Fd()), "", unix.AT_EMPTY_PATH, readOnly); err != nil {
			return fmt.Errorf("make the root read-only: %w", err)
		}
	}
	return nil
}
