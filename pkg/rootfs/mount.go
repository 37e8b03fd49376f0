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

	"github.com/nativesandbox/nativesandbox/internal/confined"
	"github.com/nativesandbox/nativesandbox/internal/disk"
	"golang.org/x/sys/unix"
)

// The root is put together on a tmpfs, because a user namespace cannot reach
// into the state folder. It covers /dev/pts, which every host has, every user
// can reach, and nothing that starts a container needs.
const (
	stage     = "/dev/pts"
	stageRoot = stage + "/root"
	stageTop  = stage + "/top"
	stageUsr  = stage + "/usr"
	stageDisk = stage + "/disk"

	safeFlags = unix.MS_NOSUID | unix.MS_NODEV
)

// Mount builds the root and returns its path, with empty folders at /proc,
// /sys and /dev. Every thread of the calling process must be in a mount
// namespace made for the purpose; the mounts end with that namespace.
func (p *Plan) Mount() (string, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return "", errorOf(ErrUnsupported, "make the mount namespace private: %w; this needs CAP_SYS_ADMIN or user namespaces", err)
	}
	if err := unix.Mount("tmpfs", stage, "tmpfs", safeFlags, "mode=755,size=4m"); err != nil {
		return "", fmt.Errorf("mount a tmpfs: %w", err)
	}
	for _, step := range []func() error{p.mountDisk, p.mountRoot, p.mountUsr, p.mountWorkspace, p.mountTmp, p.mountUsers, p.mountBinds, p.seal} {
		if err := step(); err != nil {
			return "", err
		}
	}
	if p.Config.Disk != nil {
		disk.FillReserve(stageDisk)
	}
	return stageRoot, nil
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
	top.dir("tmp", 0o777|fs.ModeSticky)
	for _, bind := range p.Config.Binds { // these hide any link that the image has in their place
		if info, err := os.Stat(bind.Source); err == nil && info.IsDir() {
			top.dir(bind.Target, 0o755)
		} else {
			top.file(bind.Target, nil)
		}
	}
	name := cmp.Or(p.Config.Hostname, "sandbox")
	top.file("etc/hostname", []byte(name+"\n"))
	top.file("etc/hosts", []byte("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n127.0.1.1\t"+name+"\n"))
	top.file("etc/resolv.conf", p.Config.ResolvConf)
	if p.hasDir(aptSettings) { // apt would fail to switch to a user of its own, which takes capabilities
		top.file(aptSettings+"/00nativesandbox", []byte("APT::Sandbox::User \"root\";\n"))
	}
	return top.err
}

const aptSettings = "etc/apt/apt.conf.d"

// hasDir says whether the image has a folder that no link leads to.
func (p *Plan) hasDir(name string) bool {
	if p.Layer == "" {
		return false
	}
	dir, err := confined.OpenAt(unix.AT_FDCWD, filepath.Join(p.Layer, "root", name), unix.O_PATH|unix.O_DIRECTORY, unix.RESOLVE_NO_SYMLINKS)
	return err == nil && dir.Close() == nil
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
		return errorOf(ErrUnsupported, "the disk holds %d bytes, more than its limit of %d; create the sandbox with a larger --disk", size, want.Bytes)
	}
	if err := unix.MoveMount(int(mount.Fd()), "", unix.AT_FDCWD, stageDisk, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount the disk: %w", err)
	}
	p.Config.Workspace = filepath.Join(stageDisk, disk.Workspace)
	if p.Config.Dir, err = disk.MakeBuild(stageDisk, want.Build); err != nil {
		return fmt.Errorf("make an overlay on the sandbox's disk: %w; remove some files, or pass a larger --disk", err)
	}
	return nil
}

func (p *Plan) mountRoot() error {
	if p.Layer == "" && p.Config.ReadOnly {
		if err := p.writeTop(stageRoot); err != nil {
			return err
		}
		return unix.Mount(stageRoot, stageRoot, "", unix.MS_BIND, "")
	}
	if err := errors.Join(p.writeTop(stageTop), os.Mkdir(stageRoot, 0o755)); err != nil {
		return err
	}
	if p.Layer == "" {
		return p.mountOverlay("root", stageRoot, stageTop)
	}
	return p.mountOverlay("root", stageRoot, stageTop, filepath.Join(p.Layer, "root"))
}

// mountUsr gives the sandbox all of /usr where the kernel can shift its ids, and else the folders that installers use.
func (p *Plan) mountUsr() error {
	if p.Config.Image.Digest != Host {
		return nil
	}
	target, err := p.mountPoint("/usr", true)
	if err != nil {
		return err
	}
	defer target.Close()
	usr, err := cloneTree("/usr", 0)
	if err != nil {
		return err
	}
	defer usr.Close()
	lower := []string{stageUsr}
	if p.Rootless || shiftOwner(usr, Owner{}, p.Owner, idCount) != nil {
		lower = []string{filepath.Join(p.Layer, "usr"), stageUsr}
	}
	if err := errors.Join(os.Mkdir(stageUsr, 0o755), restrict(usr, true)); err != nil {
		return err
	}
	if err := unix.MoveMount(int(usr.Fd()), "", unix.AT_FDCWD, stageUsr, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount /usr: %w", err)
	}
	if err = p.mountOverlay("usr", confined.FDPath(target), lower...); p.Rootless && errors.Is(err, unix.EINVAL) {
		return p.mountUsrInParts()
	}
	return err
}

// mountUsrInParts is for a /usr with a mount beneath it, as under WSL. Only root may lay an overlay on such a
// folder, since that would show what the mount covers. So it is read-only, with one on each child that allows it.
func (p *Plan) mountUsrInParts() error {
	if err := p.bind(Mount{Source: stageUsr, Target: "/usr", ReadOnly: true}); err != nil || p.Config.ReadOnly {
		return err
	}
	children, err := os.ReadDir(filepath.Join(p.Layer, "usr"))
	if err != nil {
		return err
	}
	for _, child := range children {
		name := child.Name()
		target, err := p.mountPoint("/usr/"+name, true)
		if err != nil {
			return err
		}
		err = p.mountOverlay("usr-"+name, confined.FDPath(target), filepath.Join(p.Layer, "usr", name), filepath.Join(stageUsr, name))
		if target.Close(); err != nil && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	return nil
}

// mountOverlay keeps the changes in a folder called name: in Dir, or in memory if only we will make any.
func (p *Plan) mountOverlay(name, target string, lower ...string) error {
	dir := p.Config.Dir
	if p.Config.ReadOnly {
		dir = stage
	}
	upper, work := filepath.Join(dir, name+"-upper"), filepath.Join(dir, name+"-work")
	if err := p.localOwner().ensureDir(upper); err != nil {
		return err
	}
	// A volatile overlay leaves a mark that forbids the next mount.
	if err := os.Mkdir(work, 0o700); errors.Is(err, fs.ErrExist) {
		if err := RemoveAll(filepath.Join(work, "work", "incompat")); err != nil {
			return err
		}
	} else if err != nil {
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
	// Without volatile, each unmount would sync the host's whole file system.
	options := fmt.Sprintf("upperdir=%s,workdir=%s,lowerdir=%s,volatile,index=off,metacopy=off,xino=off", paths[0], paths[1], strings.Join(paths[2:], ":"))
	if p.Rootless {
		options += ",userxattr"
	} else {
		options += ",redirect_dir=on"
	}
	if err := unix.Mount("overlay", target, "overlay", safeFlags, options); errors.Is(err, unix.ENOSPC) {
		return fmt.Errorf("mount an overlay: %w; free some space, or if the sandbox has a disk limit, raise it", err)
	} else if err != nil {
		return errorOf(ErrUnsupported, "mount an overlay in %s: %w; it needs Linux 5.12 with overlayfs, and a --root on a local file system that is not itself an overlay", dir, err)
	}
	return nil
}

func (p *Plan) mountWorkspace() error {
	return p.bind(Mount{Source: p.Config.Workspace, Target: "/workspace"})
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
	return nil
}

func (p *Plan) mountUsers() error {
	// A parent sorts before what is mounted beneath it.
	for _, mount := range slices.SortedFunc(slices.Values(p.Config.Mounts), func(a, b Mount) int { return strings.Compare(a.Target, b.Target) }) {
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

func (p *Plan) seal() error {
	if !p.Config.ReadOnly {
		return nil
	}
	paths := []string{stageRoot}
	if p.Config.Image.Digest == Host {
		paths = append(paths, stageRoot+"/usr")
	}
	for _, path := range paths {
		if err := unix.MountSetattr(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("make the root read-only: %w", err)
		}
	}
	return nil
}
