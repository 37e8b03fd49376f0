package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/container/launch"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// Save copies what the sandbox has changed, as it is at one instant. Close the draft.
func (b *Build) Save(ctx context.Context, held records.Lock) (*rootfs.Draft, error) {
	store, err := b.host.Images()
	if err != nil {
		return nil, err
	}
	draft, err := store.BeginSnapshot(b.filesConfig())
	if err != nil {
		return nil, err
	}
	draft.ID = records.NewID()
	draft.Sandbox = b.Name()
	stacks, err := b.copyChanges(ctx, held, draft)
	if err == nil {
		err = draft.Keep(stacks)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("snapshot sandbox %q: %w", b.Name(), err), draft.Close())
	}
	return draft, nil
}

// filesConfig says where the sandbox's files are.
func (b *Build) filesConfig() rootfs.Config {
	return rootfs.Config{
		Image:     rootfs.Image(b.Record.Settings.Image),
		Stacks:    b.Record.Stacks,
		Dir:       b.overlayPath(),
		Workspace: b.Entry.Workspace(b.Record.WorkspaceID),
		Disk:      b.disk(),
	}
}

// copyChanges leaves the work to the launcher, which even without root may read the files of every user in the sandbox.
func (b *Build) copyChanges(ctx context.Context, held records.Lock, draft *rootfs.Draft) (rootfs.Stacks, error) {
	files, err := b.openParts(draft)
	defer func() { agentproto.CloseAll(files) }()
	if err != nil {
		return nil, err
	}
	helper, err := b.host.startLauncherFor(launch.Save, held)
	if err != nil {
		return nil, err
	}
	defer helper.close()
	defer context.AfterFunc(ctx, helper.kill)()
	_, letGo, err := b.HoldStill(ctx)
	defer letGo()
	if err != nil {
		return nil, err
	}
	draft.CreatedAt = time.Now().UTC()
	request := launch.SaveRequest{Version: launch.Version, Job: draft.Job}
	if exists(b.path(heldFile)) {
		group := b.Resources().Cgroup
		freezer, err := os.OpenFile(group.FreezerFile(), os.O_WRONLY, 0)
		if err != nil {
			return nil, err
		}
		files = append(files, freezer)
		request.Thaw = "THAWED"
		if group.IsUnified() {
			request.Thaw = "0"
		}
	}
	if err := helper.control.Send(request, files...); err != nil {
		return nil, helper.died(err)
	}
	if _, err := helper.nextSaveReply(ctx); err != nil {
		return nil, err
	}
	letGo()
	return helper.nextSaveReply(ctx)
}

// openParts adds to the draft each folder that the sandbox writes to, and returns them in that order.
func (b *Build) openParts(draft *rootfs.Draft) (parts []*os.File, err error) {
	workspace, err := b.OpenWorkspace()
	if err != nil {
		return nil, err
	}
	draft.AddPart(rootfs.WorkspacePart)
	parts = append(parts, workspace)
	changes, err := b.openChanges()
	for _, folder := range changes {
		name, isPart := rootfs.PartIn(folder.Name())
		if !isPart {
			folder.Close()
			continue
		}
		draft.AddPart(name)
		parts = append(parts, folder)
	}
	return parts, err
}

func (l *launcher) nextSaveReply(ctx context.Context) (rootfs.Stacks, error) {
	var reply launch.SaveReply
	_, err := l.control.Receive(&reply)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, l.died(err)
	case reply.Error != "":
		return nil, errors.New(reply.Error)
	}
	return reply.Stacks, nil
}

// ViewWorkspace opens, for reading, the workspace of a sandbox that does not run.
func (b *Build) ViewWorkspace(ctx context.Context, held records.Lock) (*os.File, error) {
	if !b.Record.HasStackedWorkspace() {
		return b.OpenWorkspace()
	}
	store, err := b.host.Images()
	if err != nil {
		return nil, err
	}
	return b.host.askLauncher(ctx, held, launch.View, store.PlanWorkspace(b.filesConfig()))
}
