package rootfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/host/osthread"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
	"golang.org/x/sys/unix"
)

// mountUsr shows the host's /usr in the default root. The sandbox owns all of it where the kernel
// can shift the ids of an overlay's layer, and otherwise the folders that installers use.
func (p *Plan) mountUsr() error {
	if p.Config.Image.Digest != Host {
		return nil
	}
	for _, dir := range []string{stageUsr, stagePublicUsr, stageEmpty} {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
	}
	if !p.Rootless && !isOnOverlay("/usr") {
		err := p.mountOwnedUsr()
		if !errors.Is(err, errCannotShift) {
			return err
		}
	}
	return p.mountSharedUsr()
}

// isOnOverlay is true in most containers. The kernel stacks two overlays at most, and an owned /usr takes both.
func isOnOverlay(path string) bool {
	var system unix.Statfs_t
	return unix.Statfs(path, &system) == nil && system.Type == unix.OVERLAYFS_SUPER_MAGIC
}

var errCannotShift = errors.New("the ids of /usr cannot be shifted")

// mountOwnedUsr makes the files of the host's root appear as the sandbox's root's.
func (p *Plan) mountOwnedUsr() error {
	usr, err := cloneTree("/usr", 0)
	if err != nil {
		return err
	}
	defer usr.Close()
	if shiftOwners(usr, hostAsSandbox(p.Owner)) != nil {
		return errCannotShift
	}
	if err := stageTree(usr); err != nil {
		return err
	}
	err = mountPublicView()
	if errors.Is(err, unix.EINVAL) {
		// From Linux 5.12 to 5.18, a mount can be shifted but an overlay refuses it as a layer.
		if err := unix.Unmount(stageUsr, unix.MNT_DETACH); err != nil {
			return fmt.Errorf("unmount the shifted /usr: %w", err)
		}
		return errCannotShift
	}
	if err != nil {
		return errorOf(ErrUnsupported, "mount an overlay of /usr: %w; it needs Linux 5.12 with overlayfs", err)
	}
	return p.mountOverlay("usr", "/usr", filepath.Join(p.Layer, ownedUsrLayer), stagePublicUsr)
}

// mountPublicView keeps the new owner of /usr from reading what only its real owner may.
// An overlay opens its layers with the rights of whoever mounted it. This one is mounted by a thread that
// owns none of the shifted files and cannot override a mode, so only what every user may read gets through.
func mountPublicView() error {
	return osthread.Disposable(func() error {
		const mountOnly = 1 << unix.CAP_SYS_ADMIN
		capabilities := [2]unix.CapUserData{{Effective: mountOnly, Permitted: mountOnly}}
		header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
		if err := unix.Capset(&header, &capabilities[0]); err != nil {
			return os.NewSyscallError("capset", err)
		}
		// An overlay with no upper layer needs two lower ones.
		options := "lowerdir=" + stageUsr + ":" + stageEmpty + "," + layers.PlainOptions
		return unix.Mount("overlay", stagePublicUsr, "overlay", safeFlags|unix.MS_RDONLY, options)
	})
}

// mountSharedUsr leaves the files their owners, so the sandbox has the rights of any other user.
func (p *Plan) mountSharedUsr() error {
	usr, err := cloneTree("/usr", 0)
	if err != nil {
		return err
	}
	defer usr.Close()
	if err := stageTree(usr); err != nil {
		return err
	}
	err = p.mountOverlay("usr", "/usr", filepath.Join(p.Layer, sharedUsrLayer), stageUsr)
	if p.Rootless && errors.Is(err, unix.EINVAL) {
		return p.mountUsrInParts()
	}
	return err
}

// stageTree attaches a clone of /usr, read-only, where the overlays find it.
func stageTree(usr *os.File) error {
	if err := restrict(usr, true); err != nil {
		return err
	}
	if err := unix.MoveMount(int(usr.Fd()), "", unix.AT_FDCWD, stageUsr, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("mount /usr: %w", err)
	}
	return nil
}

// mountUsrInParts is for a /usr with a mount beneath it, as under WSL. Only root may lay an overlay on such a
// folder, since that would show what the mount covers. So it is read-only, with one on each child that allows it.
func (p *Plan) mountUsrInParts() error {
	if err := p.bind(Mount{Source: stageUsr, Target: "/usr", ReadOnly: true}); err != nil {
		return err
	}
	children, err := os.ReadDir(filepath.Join(p.Layer, sharedUsrLayer))
	if err != nil {
		return err
	}
	for _, child := range children {
		name := child.Name()
		lower := []string{filepath.Join(p.Layer, sharedUsrLayer, name), filepath.Join(stageUsr, name)}
		err = p.mountOverlay("usr-"+name, "/usr/"+name, lower...)
		if err != nil && !errors.Is(err, unix.EINVAL) {
			return err
		}
	}
	return nil
}
