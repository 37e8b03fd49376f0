package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"github.com/nativesandbox/nativesandbox/internal/host/libexec"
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
func (s *Sandbox) start(ctx context.Context, held lock, mode startMode) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	want := s.record.Settings
	group, err := cgroup.Locate(ctx, s.build.cgroupName())
	if err != nil {
		return err
	}
	launcher, err := s.m.startLauncher(held) // it loads while the rest is prepared
	if err != nil {
		return err
	}
	defer launcher.close()
	if err := os.MkdirAll(s.build.dir, 0o700); err != nil {
		return err
	}
	if err := s.build.save(resourcesFile, resources{Cgroup: group, Bridge: want.Network == NetworkBridge}); err != nil {
		return err
	}
	if err := group.Create(ctx, want.cgroupLimits(), launcher.process.Pid); err != nil {
		return err
	}
	root, err := s.prepareRoot(mode)
	if err != nil {
		return err
	}
	if err := launcher.send(launchPlan(root, group, want)); err != nil {
		return err
	}
	var setup agentSetup
	defer setup.close()
	setupErr := setup.prepare(s, group, root)
	pid, err := launcher.wait(ctx)
	if err := errors.Join(err, setupErr); err != nil {
		return err
	}

	agent := agentInfo{PID: pid, Features: agentproto.Features()}
	if agent.Address, err = s.connect(ctx, pid, setup.lifeline); err != nil {
		return launcher.blameAgent(err)
	}
	if err := s.build.save(agentFile, agent); err != nil {
		return err
	}
	if want.MaxLifetime > 0 {
		setup.Lifetime = max(time.Until(s.record.CreatedAt.Add(want.MaxLifetime)), 1)
	}
	reply, _, err := exchange(ctx, launcher.control, setup.Setup, setup.files)
	if err == nil && !hasAllFeatures(reply) {
		err = ErrVersion
	}
	if err != nil {
		if errors.Is(err, ErrVersion) {
			return errorOf(ErrVersion, "nativesandbox-agent is of another release; install all of nativesandbox again")
		}
		if errors.Is(err, errCutOff) {
			return errAgentEnded
		}
		return fmt.Errorf("start the agent: %w; `nativesandbox doctor` checks the host", err)
	}
	if setup.Owned {
		if owned := s.m.ownershipOf(s.ID()); owned != nil {
			owned.keep(launcher.control)
			launcher.control = nil
		}
	}
	return nil
}

func (s *Sandbox) prepareRoot(mode startMode) (*rootfs.Plan, error) {
	want := s.record.Settings
	agent, err := s.m.helper("nativesandbox-agent")
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(agent); err == nil && os.Geteuid() == 0 && info.Mode()&0o001 == 0 {
		return nil, errorOf(ErrUnsupported, "a sandbox runs the agent as another user, who may not; run `chmod 755 %s`", agent)
	}
	config := rootfs.Config{
		Image: want.Image, Dir: s.overlayPath(), Workspace: s.entry.workspace(s.record.WorkspaceID),
		Disk: s.disk(), Hostname: s.Name(), ReadOnly: want.ReadOnly, TmpBytes: want.tmpBytes(),
		Throwaway: s.record.Temporary, Rehearsal: mode == rehearsal,
		Binds: []rootfs.Mount{{Source: agent, Target: launch.AgentPath}, {Source: s.m.runtimeDir(), Target: runtimePath}},
	}
	for _, mount := range want.Mounts {
		config.Mounts = append(config.Mounts, rootfs.Mount(mount))
	}
	// An offline sandbox gets the name servers too, since an update may connect it. A worker's root stays empty.
	if want.Network == NetworkBridge || want.Image.Digest != rootfs.Scratch {
		config.ResolvConf, err = netns.ResolvConf()
		if err != nil && want.Network == NetworkBridge {
			return nil, err
		}
	}
	store, err := s.m.store()
	if err != nil {
		return nil, err
	}
	return store.Prepare(config)
}

func (m *Manager) helper(name string) (string, error) {
	path, err := libexec.Find(m.libexec, name)
	if err != nil {
		return "", errorOf(ErrUnsupported, "%w", err)
	}
	return filepath.EvalSymlinks(path)
}

func launchPlan(root *rootfs.Plan, group cgroup.Group, want settings) launch.Plan[*rootfs.Plan] {
	plan := launch.Plan[*rootfs.Plan]{
		Version: launch.Version, Root: root, ShmBytes: want.shm(), Capabilities: want.CapAdd,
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

// agentSetup is the message that commits an agent, with its files.
type agentSetup struct {
	agentproto.Setup
	files    []*os.File
	lifeline *os.File // ends when the agent does
}

func (a *agentSetup) close() { agentproto.CloseAll(append(a.files, a.lifeline)) }

func (a *agentSetup) prepare(s *Sandbox, group cgroup.Group, root *rootfs.Plan) (err error) {
	want := s.record.Settings
	a.Setup = agentproto.Setup{Version: agentproto.Version, IdleTimeout: want.IdleTimeout, Owned: s.record.Temporary, DenySetID: want.writesToHost()}
	a.GuardDisk = want.DiskBytes == 0
	for _, name := range want.CapAdd {
		a.Capabilities |= 1 << grantable[name]
	}
	a.files = make([]*os.File, agentproto.SetupCgroups)
	if a.files[agentproto.SetupListener], err = s.build.listen(); err != nil {
		return err
	}
	if a.files[agentproto.SetupStatus], err = s.build.newStatus(); err != nil {
		return err
	}
	if a.lifeline, a.files[agentproto.SetupLifeline], err = os.Pipe(); err != nil {
		return err
	}
	if a.files[agentproto.SetupFreezer], err = os.OpenFile(group.FreezerFile(), os.O_RDWR, 0); err != nil {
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
	path, flags, delegated := work, os.O_RDONLY, []string{work}
	if group.IsUnified() {
		delegated = append(delegated, filepath.Join(folder, "cgroup.procs")) // a move needs the common ancestor's
	} else {
		hierarchy.Controllers = slices.DeleteFunc(slices.Sorted(maps.Keys(group.Dirs)), func(name string) bool { return group.Dirs[name] != folder })
		// The others count or freeze each command.
		hierarchy.Shared = slices.Equal(hierarchy.Controllers, []string{"cpu"})
	}
	if hierarchy.Shared {
		path, flags, delegated = filepath.Join(work, "tasks"), os.O_WRONLY, nil
	}
	for _, path := range delegated {
		if root.Rootless {
			break
		}
		if err := os.Chown(path, root.Owner.UID+launch.AgentID, root.Owner.GID+launch.AgentID); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, flags, 0)
	if err == nil {
		a.Cgroups, a.files = append(a.Cgroups, hierarchy), append(a.files, file)
	}
	return err
}
