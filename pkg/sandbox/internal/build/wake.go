package build

import (
	"context"
	"errors"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/internal/storage/spare"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"golang.org/x/sys/unix"
)

// Reuse wakes the sandbox, restarts its idle clock and proves its limits again.
func (b *Build) Reuse(ctx context.Context, held records.Lock) error {
	b.stopIfOutdated(ctx)
	call, err := b.callLocked(ctx, held, agentproto.Request{Op: agentproto.OpHold}, nil)
	if err != nil {
		return err
	}
	defer call.Close()
	agentproto.CloseAll(call.Files)
	if err := b.verifyLimits(); err != nil {
		return err
	}
	return b.repairRelay(ctx)
}

// wake starts a stopped build again. If it fails, the build stays stopped.
func (b *Build) wake(ctx context.Context, held records.Lock) error {
	// A rebuild that was killed may have left the build before this one running on the same overlay.
	if _, err := b.host.RemoveLeftovers(ctx, b.Entry, b.Record, agentproto.StatusRebuilt); err != nil {
		return err
	}
	if err := b.Halt(ctx, agentproto.StatusStopped); err != nil {
		return err
	}
	if err := b.startOnFullDisk(ctx, held); err != nil {
		return errors.Join(err, b.Halt(context.WithoutCancel(ctx), agentproto.StatusStopped))
	}
	return nil
}

// startOnFullDisk is start for a sandbox whose files would be out of reach if it could not.
func (b *Build) startOnFullDisk(ctx context.Context, held records.Lock) error {
	if !b.Record.Temporary {
		spare.Fill(b.host.Records.Root)
	}
	spare.Spend(b.host.Records.Root, false)
	err := b.start(ctx, held, forReal)
	if !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	if err := b.Halt(ctx, agentproto.StatusStopped); err != nil {
		return err
	}
	spare.Spend(b.host.Records.Root, true)
	return b.start(ctx, held, forReal)
}

// showsOldHost says whether the sandbox runs on the host's /usr, and that has changed since it was mounted.
// The kernel leaves undefined what an overlay then shows, so it should be mounted again.
func (b *Build) showsOldHost() bool {
	if b.Record.Settings.Image.Digest != rootfs.Host || b.Record.Temporary {
		return false
	}
	socket, err := os.Lstat(b.path(agentclient.SocketFile)) // made at each start
	return err == nil && rootfs.HostChangedSince(socket.ModTime())
}

// stopIfOutdated stops a sandbox that shows an old host, if that ends no process and loses no file.
// The call that follows starts it afresh. The name's lock is held.
func (b *Build) stopIfOutdated(ctx context.Context) {
	if !b.showsOldHost() {
		return
	}
	// Nothing may write a file between the look and the stop. The lock keeps new commands out,
	// so it is enough that no process runs before the look, and that no call has ended since.
	began := time.Now()
	usage, err := b.Resources().Cgroup.Usage()
	if err != nil || usage.Pids > 0 || b.hasFilesInMemory() {
		return
	}
	_, _ = b.StopIfIdleLocked(ctx, time.Since(began)) // one that cannot be stopped works on as it did
}

// hasFilesInMemory says true when it cannot tell. It does not ask the agent, which would count as a use.
func (b *Build) hasFilesInMemory() bool {
	agent := b.Agent()
	root, err := os.OpenFile("/proc/"+strconv.Itoa(agent.PID)+"/root", unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return true
	}
	defer root.Close()
	for _, folder := range tmpfsFolders(b.Record.Settings) {
		mount, err := folder.open(root)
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

// FollowHost is stopIfOutdated for a caller that holds no lock.
func (b *Build) FollowHost(ctx context.Context) {
	if !b.showsOldHost() {
		return
	}
	held, err := b.Lock(ctx)
	if err != nil {
		return // the call that follows meets the same error
	}
	defer held.Release()
	b.Refreshed().stopIfOutdated(ctx)
}
