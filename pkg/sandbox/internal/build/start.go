package build

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"github.com/nativesandbox/nativesandbox/internal/host/errkind"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/cgroup"
	"github.com/nativesandbox/nativesandbox/pkg/netns"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// startTimeout is far above what a start takes, and frees the name if the kernel hangs one.
const startTimeout = 3 * time.Minute

// startMode says whether a start uses the sandbox's overlay.
type startMode int

const (
	forReal startMode = iota
	// rehearsal proves that a build can start while another still has its overlay. It must run no command.
	rehearsal
)

// start runs the build's container. The agent serves only once it has been
// committed, and exits if this process dies first. After an error, halt the build.
func (b *Build) start(ctx context.Context, held records.Lock, mode startMode) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	want := b.Record.Settings
	group, err := cgroup.Locate(ctx, b.cgroupName())
	if err != nil {
		return err
	}
	launcher, err := b.host.startLauncher(held) // it loads while the rest is prepared
	if err != nil {
		return err
	}
	defer launcher.close()
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return err
	}
	taken := Resources{Cgroup: group, Bridge: want.Network == records.NetworkBridge}
	if err := b.save(resourcesFile, taken); err != nil {
		return err
	}
	if err := group.CreateLeaf(ctx, cgroupLimits(want), launcher.process.Pid); err != nil {
		return err
	}
	root, err := b.prepareRoot(mode)
	if err != nil {
		return err
	}
	if err := launcher.send(launchPlan(root, group, want)); err != nil {
		return err
	}
	var setup agentSetup
	defer setup.close()
	setupErr := setup.prepare(b, group, root)
	pid, err := launcher.wait(ctx)
	if err := errors.Join(err, setupErr); err != nil {
		return err
	}

	if err := b.keepHostnameFiles(launcher); err != nil {
		return err
	}
	agent := AgentInfo{PID: pid, Features: agentproto.Features()}
	if err := b.setUpRelay(ctx, pid, mode); err != nil {
		return err
	}
	if err := b.connect(ctx, &agent, setup.lifeline); err != nil {
		return launcher.blameAgent(err)
	}
	if err := b.save(agentFile, agent); err != nil {
		return err
	}
	return b.commitAgent(ctx, launcher, &setup)
}

func (b *Build) prepareRoot(mode startMode) (*rootfs.Plan, error) {
	want := b.Record.Settings
	agent, err := b.host.helper("nativesandbox-agent")
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(agent)
	if err == nil && os.Geteuid() == 0 && info.Mode()&0o001 == 0 {
		return nil, errkind.Errorf(errkind.ErrUnsupported, "a sandbox runs the agent as another user, who may not; "+
			"run `chmod 755 %s`", agent)
	}
	config := rootfs.Config{
		Image: rootfs.Image(want.Image), Dir: b.overlayPath(), Workspace: b.Entry.Workspace(b.Record.WorkspaceID),
		Disk: b.disk(), Hostname: b.Name(), ReadOnly: want.ReadOnly, TmpBytes: want.TmpBytes(),
		Stacks: b.Record.Stacks, Seeded: want.From.ID != "", NoWorkspace: want.NoWorkspace,
		Throwaway: b.Record.Temporary, Rehearsal: mode == rehearsal, Renamable: b.Entry.IsSpare(),
		Binds: []rootfs.Mount{
			{Source: agent, Target: launch.AgentPath},
			{Source: b.host.RuntimeDir(), Target: RuntimePath},
		},
	}
	for _, mount := range want.Mounts {
		config.Mounts = append(config.Mounts, rootfs.Mount(mount))
	}
	// An offline sandbox gets the name servers too, since an update may connect it. A worker's root stays empty.
	if want.Network == records.NetworkBridge || want.Image.Digest != rootfs.Scratch {
		config.ResolvConf, err = netns.ResolvConf()
		if err != nil && want.Network == records.NetworkBridge {
			return nil, err
		}
	}
	store, err := b.host.Images()
	if err != nil {
		return nil, err
	}
	return store.Prepare(config)
}

func launchPlan(root *rootfs.Plan, group cgroup.Group, want records.Settings) launch.Plan[*rootfs.Plan] {
	plan := launch.Plan[*rootfs.Plan]{
		Version: launch.Version, Root: root, ShmBytes: want.ShmSize(), Capabilities: want.Capabilities(),
		Unified: group.IsUnified(), WorkCgroups: map[string]string{},
	}
	for _, folder := range group.Folders() {
		plan.AgentCgroups = append(plan.AgentCgroups, filepath.Join(folder, cgroup.Agent))
	}
	shown := []string{"memory", "cpu", "cpuacct", "pids"}
	if group.IsUnified() {
		shown = []string{""}
	}
	for _, controller := range shown {
		plan.WorkCgroups[controller] = group.Path(controller, cgroup.Work)
	}
	return plan
}
