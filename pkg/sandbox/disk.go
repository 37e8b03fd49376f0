package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/disk"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

// heldFile, in a build's folder, says that the build was paused only so that its files could be copied.
const heldFile = "held"

func checkDisk(size units.Size) error {
	if bytes := size.Bytes(); bytes != 0 && (bytes < disk.MinBytes || bytes > disk.MaxBytes) {
		return errorOf(ErrInvalid, "disk size %v is out of range; use %v to %v", size, units.Bytes(disk.MinBytes), units.Bytes(disk.MaxBytes))
	}
	return nil
}

// diskPath is all that the workspace's folder holds when the disk is capped.
func (s *Sandbox) diskPath() string {
	return filepath.Join(s.entry.workspace(s.record.WorkspaceID), s.record.WorkspaceID+".ext4")
}

// disk returns nil if there is no cap.
func (s *Sandbox) disk() *rootfs.Disk {
	if s.record.Settings.DiskBytes == 0 {
		return nil
	}
	return &rootfs.Disk{Path: s.diskPath(), Bytes: s.record.Settings.DiskBytes, Build: s.record.OverlayID}
}

// openWorkspace needs the entry's lock.
func (s *Sandbox) openWorkspace() (*os.File, error) {
	if s.disk() == nil {
		return os.OpenFile(s.entry.workspace(s.record.WorkspaceID), unix.O_PATH|unix.O_DIRECTORY, 0)
	}
	mount, err := disk.Open(s.diskPath())
	if err != nil {
		return nil, err
	}
	defer mount.Close()
	return confined.OpenAt(int(mount.Fd()), disk.Workspace, unix.O_PATH|unix.O_DIRECTORY, unix.RESOLVE_NO_SYMLINKS)
}

// makeDisk gives a build that begins a workspace its disk, if it asks for one, with a copy
// of the files of from, if any. That sandbox stays still until done, so it loses no write.
func (s *Sandbox) makeDisk(ctx context.Context, from *Sandbox) (done func(), err error) {
	done = func() {}
	if s.disk() == nil || s.record.WorkspaceID != s.ID() {
		return done, nil
	}
	owner, err := s.m.owner()
	if err != nil {
		return done, err
	}
	if err := os.MkdirAll(filepath.Dir(s.diskPath()), 0o700); err != nil {
		return done, err
	}
	if err := disk.Format(ctx, s.diskPath(), s.disk().Bytes, owner.UID, owner.GID); err != nil || from == nil {
		return done, err
	}
	if done, err = from.holdStill(ctx); err != nil {
		return done, err
	}
	if err := s.importFiles(ctx, from); err != nil {
		return done, fmt.Errorf("copy the files to a disk of %v: %w; if they do not fit, remove some or pass a larger --disk",
			units.Bytes(s.disk().Bytes), err)
	}
	return done, nil
}

func (s *Sandbox) importFiles(ctx context.Context, from *Sandbox) error {
	workspace, err := from.openWorkspace()
	if err != nil {
		return err
	}
	defer workspace.Close()
	var changes []*os.File
	if s.record.hasImageOf(from.record) {
		changes, err = from.openChanges()
		defer agentproto.CloseAll(changes)
	}
	if err != nil {
		return err
	}
	return disk.Import(ctx, s.diskPath(), workspace, s.record.OverlayID, changes)
}

// openChanges opens the folders that hold what the sandbox wrote outside its workspace. It needs the entry's lock.
func (s *Sandbox) openChanges() (folders []*os.File, err error) {
	overlay := s.overlayPath()
	if s.disk() != nil {
		mount, err := disk.Open(s.diskPath())
		if err != nil {
			return nil, err
		}
		defer mount.Close()
		overlay = filepath.Join(confined.FDPath(mount), disk.Builds, s.record.OverlayID)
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

// holdStill waits for the file calls that write, keeps new ones waiting, and pauses the sandbox.
func (s *Sandbox) holdStill(ctx context.Context) (done func(), err error) {
	unlock, err := s.build.lockWrites(ctx, unix.LOCK_EX)
	if err != nil {
		return func() {}, err
	}
	if s.build.state() != StateRunning || s.state() == StatePaused {
		return unlock, nil
	}
	if err = os.WriteFile(s.build.path(heldFile), nil, 0o600); err == nil {
		err = s.build.resources().Cgroup.Freeze(ctx)
	}
	return func() {
		_ = s.build.letRun() // the next call tries again
		unlock()
	}, err
}

// letRun undoes the pause of holdStill, even that of a call that was killed.
func (b build) letRun() error {
	if !exists(b.path(heldFile)) {
		return nil
	}
	if b.state() == StateRunning {
		if err := b.resources().Cgroup.Thaw(); err != nil {
			return err
		}
	}
	return os.Remove(b.path(heldFile))
}

// beginWrite keeps a file call from writing to a workspace that has already been copied to another disk.
func (s *Sandbox) beginWrite(ctx context.Context) (done func(), err error) {
	if done, err = s.build.lockWrites(ctx, unix.LOCK_SH); err != nil {
		return nil, err
	}
	if err := s.checkCurrent(); err != nil {
		done()
		return nil, err
	}
	return done, nil
}

func (b build) lockWrites(ctx context.Context, how int) (unlock func(), err error) {
	dir, err := os.Open(b.dir)
	if errors.Is(err, fs.ErrNotExist) { // nothing writes through a build that is gone
		return func() {}, nil
	} else if err != nil {
		return nil, err
	}
	for err = unix.EWOULDBLOCK; errors.Is(err, unix.EWOULDBLOCK); {
		if err = unix.Flock(int(dir.Fd()), how|unix.LOCK_NB); err == nil {
			return func() { dir.Close() }, nil
		}
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	dir.Close()
	return nil, err
}

// trimDisk removes from the disk, if there is one, the overlays of other builds.
func (s *Sandbox) trimDisk() error {
	if s.disk() == nil {
		return nil
	}
	return disk.Trim(s.diskPath(), s.record.OverlayID)
}
