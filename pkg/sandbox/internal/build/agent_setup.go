package build

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentclient"
	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// agentSetup is the message that commits an agent, with its files.
type agentSetup struct {
	agentproto.Setup
	files    []*os.File
	lifeline *os.File // ends when the agent does
}

func (a *agentSetup) close() { agentproto.CloseAll(append(a.files, a.lifeline)) }

func (a *agentSetup) prepare(b *Build, group cgroup.Group, root *rootfs.Plan) (err error) {
	want := b.Record.Settings
	a.Setup = agentproto.Setup{
		Version:     agentproto.Version,
		Limits:      shownLimits(want),
		IdleTimeout: want.IdleTimeout,
		Owned:       b.Record.Temporary || b.Entry.IsSpare(),
		Spare:       b.Entry.IsSpare(),
		DenySetID:   want.WritesToHost(),
		CountCPUs:   want.Image.Digest != rootfs.Scratch, // a worker's start has no time to spare
		GuardDisk:   want.CanFillDisk(),
	}
	a.NoNewPrivileges = want.NoNewPrivileges()
	for _, name := range want.Capabilities() {
		a.Capabilities |= 1 << records.Grantable[name]
	}
	a.files = make([]*os.File, agentproto.SetupCgroups)
	a.files[agentproto.SetupListener], err = agentclient.Listen(b.dir)
	if err != nil {
		return err
	}
	a.files[agentproto.SetupStatus], err = b.newStatus()
	if err != nil {
		return err
	}
	a.lifeline, a.files[agentproto.SetupLifeline], err = os.Pipe()
	if err != nil {
		return err
	}
	a.files[agentproto.SetupFreezer], err = os.OpenFile(group.FreezerFile(), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	for _, folder := range group.Folders() {
		if err := a.addHierarchy(group, folder, root); err != nil {
			return err
		}
	}
	return nil
}

// addHierarchy lets the agent make cgroups beneath the workloads'. The files that hold the limits stay the caller's.
func (a *agentSetup) addHierarchy(group cgroup.Group, folder string, root *rootfs.Plan) error {
	var hierarchy agentproto.Cgroup
	work := filepath.Join(folder, cgroup.Work)
	delegated := []string{work}
	if group.IsUnified() {
		delegated = append(delegated,
			filepath.Join(folder, "cgroup.procs"), // a move needs the common ancestor's
			filepath.Join(work, "cgroup.procs"),
			filepath.Join(work, "cgroup.subtree_control"))
	} else {
		elsewhere := func(name string) bool { return group.Dirs[name] != folder }
		hierarchy.Controllers = slices.DeleteFunc(slices.Sorted(maps.Keys(group.Dirs)), elsewhere)
		shared := agentproto.Cgroup{Controllers: hierarchy.Controllers, Shared: true}
		if err := a.addCgroup(shared, filepath.Join(work, "tasks"), os.O_WRONLY); err != nil {
			return err
		}
		if slices.Equal(hierarchy.Controllers, []string{"cpu"}) {
			return nil // the others count or freeze each command
		}
	}
	for _, path := range delegated {
		if root.Rootless {
			break
		}
		if err := os.Chown(path, root.Owner.UID+launch.AgentID, root.Owner.GID+launch.AgentID); err != nil {
			return err
		}
	}
	return a.addCgroup(hierarchy, work, os.O_RDONLY)
}

func (a *agentSetup) addCgroup(hierarchy agentproto.Cgroup, path string, flags int) error {
	file, err := os.OpenFile(path, flags, 0)
	if err != nil {
		return err
	}
	a.Cgroups = append(a.Cgroups, hierarchy)
	a.files = append(a.files, file)
	return nil
}

// commitAgent sends the agent its set-up, after which it serves.
func (b *Build) commitAgent(ctx context.Context, launcher *launcher, setup *agentSetup) error {
	want := b.Record.Settings
	if want.MaxLifetime > 0 {
		setup.Lifetime = max(time.Until(b.Record.CreatedAt.Add(want.MaxLifetime)), 1)
	}
	reply, _, err := agentclient.Exchange(ctx, launcher.control, setup.Setup, setup.files)
	if err == nil && !agentclient.HasAllFeatures(reply) {
		err = errkind.ErrVersion
	}
	if err != nil {
		if errors.Is(err, errkind.ErrVersion) {
			return errkind.Errorf(errkind.ErrVersion, "nativesandbox-agent is of another release; "+
				"install all of nativesandbox again")
		}
		if errors.Is(err, agentclient.ErrCutOff) {
			return errAgentEnded
		}
		return fmt.Errorf("start the agent: %w; `nativesandbox doctor` checks the host", err)
	}
	if setup.Owned {
		if owned := b.host.ownershipOf(b.ID); owned != nil {
			owned.setControl(launcher.control)
			launcher.control = nil
		}
	}
	return nil
}
