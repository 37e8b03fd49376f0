package cgroup

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
)

// Adopt moves a process of the caller's to Agent. It then ends with the group, and not with the caller's own cgroup.
func (g Group) Adopt(ctx context.Context, pid int) error {
	if g.Scope != "" {
		return g.adoptIntoScope(ctx, pid)
	}
	for _, folder := range g.Folders() {
		if err := write(filepath.Join(folder, Agent, "cgroup.procs"), strconv.Itoa(pid)); err != nil {
			return fmt.Errorf("move process %d to its sandbox's cgroup: %w", pid, err)
		}
	}
	return nil
}

// adoptIntoScope asks systemd, because a user may not move a process out of a login session.
func (g Group) adoptIntoScope(ctx context.Context, pid int) error {
	manager, err := dialSystemd(ctx, systemdSocket())
	if err != nil {
		return err
	}
	defer manager.Close()
	if err := manager.AttachProcessesToUnit(ctx, g.Scope, "/"+Agent, []uint32{uint32(pid)}); err != nil {
		return unsupported("move process %d to %s: %w; systemd's journal says why", pid, g.Scope, err)
	}
	return nil
}

// HasAgent reports whether a process is in Agent.
func (g Group) HasAgent(pid int) bool {
	return len(g.Dirs) > 0 && slices.Contains(processes(g.Path("pids", Agent)), pid)
}
