package sandbox

import (
	"context"
	"errors"
	"os"
	"strconv"
	"syscall"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"golang.org/x/sys/unix"
)

// wake starts a stopped build again. If it fails, the build stays stopped.
func (s *Sandbox) wake(ctx context.Context, held lock) error {
	// A rebuild that was killed may have left the build before this one running on the same overlay.
	if _, err := s.m.tidy(ctx, s.entry, s.record, agentproto.StatusRebuilt); err != nil {
		return err
	}
	if err := s.build.halt(ctx, agentproto.StatusStopped); err != nil {
		return err
	}
	if err := s.startOnFullDisk(ctx, held); err != nil {
		return errors.Join(err, s.build.halt(context.WithoutCancel(ctx), agentproto.StatusStopped))
	}
	return nil
}

// startOnFullDisk is start for a sandbox whose files would be out of reach if it could not.
func (s *Sandbox) startOnFullDisk(ctx context.Context, held lock) error {
	if !s.record.Temporary {
		s.m.fillSpare()
	}
	s.m.spendSpare(false)
	err := s.start(ctx, held, forReal)
	if !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	if err := s.build.halt(ctx, agentproto.StatusStopped); err != nil {
		return err
	}
	s.m.spendSpare(true)
	return s.start(ctx, held, forReal)
}

// showsOldHost says whether the sandbox runs on the host's /usr, and that has changed since it was mounted.
// The kernel leaves undefined what an overlay then shows, so it should be mounted again.
func (s *Sandbox) showsOldHost() bool {
	if s.record.Settings.Image.Digest != rootfs.Host || s.record.Temporary {
		return false
	}
	socket, err := os.Lstat(s.build.path(socketFile)) // made at each start
	return err == nil && rootfs.HostChangedSince(socket.ModTime())
}

// stopIfOutdated stops a sandbox that shows an old host, if that ends no process and loses no file.
// The call that follows starts it afresh. The name's lock is held.
func (s *Sandbox) stopIfOutdated(ctx context.Context) {
	if s.showsOldHost() && !s.hasFilesInMemory() {
		_, _ = s.stopIfIdleLocked(ctx, 0) // one that cannot be stopped works on as it did
	}
}

// hasFilesInMemory says true when it cannot tell. It does not ask the agent, which would count as a use.
func (s *Sandbox) hasFilesInMemory() bool {
	var agent agentInfo
	s.build.load(agentFile, &agent)
	root, err := os.OpenFile("/proc/"+strconv.Itoa(agent.PID)+"/root", unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return true
	}
	defer root.Close()
	for _, folder := range s.record.Settings.tmpfsFolders() {
		const resolve = unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_SYMLINKS
		mount, err := confined.OpenAt(int(root.Fd()), folder.path, unix.O_PATH|unix.O_DIRECTORY, resolve)
		if err != nil {
			return true
		}
		_, used, err := measureTmpfs(mount)
		mount.Close()
		if err != nil || used > 0 {
			return true
		}
	}
	return false
}

// followHost is stopIfOutdated for a caller that holds no lock.
func (s *Sandbox) followHost(ctx context.Context) {
	if !s.showsOldHost() {
		return
	}
	held, err := s.lock(ctx)
	if err != nil {
		return // the call that follows meets the same error
	}
	defer held.release()
	s.refreshed().stopIfOutdated(ctx)
}
