package build

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/disk"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

// diskPath is all that the workspace's folder holds when the disk is capped.
func (b *Build) diskPath() string {
	return filepath.Join(b.Entry.Workspace(b.Record.WorkspaceID), b.Record.WorkspaceID+".ext4")
}

// disk returns nil if there is no cap.
func (b *Build) disk() *rootfs.Disk {
	if b.Record.Settings.DiskBytes == 0 {
		return nil
	}
	return &rootfs.Disk{Path: b.diskPath(), Bytes: b.Record.Settings.DiskBytes, Build: b.Record.OverlayID}
}

// OpenWorkspace needs the entry's lock.
func (b *Build) OpenWorkspace() (*os.File, error) {
	if b.disk() == nil {
		return os.OpenFile(b.Entry.Workspace(b.Record.WorkspaceID), unix.O_PATH|unix.O_DIRECTORY, 0)
	}
	mount, err := disk.Open(b.diskPath())
	if err != nil {
		return nil, err
	}
	defer mount.Close()
	return confined.OpenAt(int(mount.Fd()), disk.Workspace, unix.O_PATH|unix.O_DIRECTORY, unix.RESOLVE_NO_SYMLINKS)
}

// makeDisk gives a build that begins a workspace its disk, if it asks for one, with a copy
// of the files of from, if any. That sandbox stays still until done, so it loses no write.
func (b *Build) makeDisk(ctx context.Context, from *Build) (done func(), err error) {
	done = func() {}
	if b.disk() == nil || b.Record.WorkspaceID != b.ID {
		return done, nil
	}
	owner, err := b.host.Owner()
	if err != nil {
		return done, err
	}
	if err := os.MkdirAll(filepath.Dir(b.diskPath()), 0o700); err != nil {
		return done, err
	}
	err = disk.Format(ctx, b.diskPath(), b.disk().Bytes, owner.UID, owner.GID)
	if err != nil || from == nil {
		return done, err
	}
	_, done, err = from.HoldStill(ctx)
	if err != nil {
		return done, err
	}
	if err := b.importFiles(ctx, from); err != nil {
		return done, fmt.Errorf("copy the files to a disk of %v: %w; "+
			"if they do not fit, remove some or pass a larger --disk", units.Bytes(b.disk().Bytes), err)
	}
	return done, nil
}

func (b *Build) importFiles(ctx context.Context, from *Build) error {
	workspace, err := from.OpenWorkspace()
	if err != nil {
		return err
	}
	defer workspace.Close()
	var changes []*os.File
	if b.Record.HasImageOf(from.Record) {
		changes, err = from.openChanges()
		defer agentproto.CloseAll(changes)
	}
	if err != nil {
		return err
	}
	return disk.Import(ctx, b.diskPath(), workspace, b.Record.OverlayID, changes)
}

// openChanges opens the folders that hold what the sandbox wrote outside its workspace. It needs the entry's lock.
func (b *Build) openChanges() (folders []*os.File, err error) {
	overlay := b.overlayPath()
	if b.disk() != nil {
		mount, err := disk.Open(b.diskPath())
		if err != nil {
			return nil, err
		}
		defer mount.Close()
		overlay = filepath.Join(confined.FDPath(mount), disk.Builds, b.Record.OverlayID)
	}
	paths, err := rootfs.Changes(overlay)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		folder, err := os.OpenFile(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if err != nil {
			return folders, err
		}
		folders = append(folders, folder)
	}
	return folders, nil
}

// trimDisk removes from the disk, if there is one, the overlays of other builds.
func (b *Build) trimDisk() error {
	if b.disk() == nil {
		return nil
	}
	return disk.Trim(b.diskPath(), b.Record.OverlayID)
}
