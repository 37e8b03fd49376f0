package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox"
)

const (
	maxSnapshots         = 8
	maxSnapshotNameBytes = 100
)

// snapshots are a session's own. They are apart from the operator's, which an agent can neither read nor replace.
type snapshots struct {
	mu     sync.Mutex
	byName map[string]*sandbox.Checkpoint
}

type snapshotInput struct {
	Name string `json:"name" jsonschema:"a short name of your choice, such as before-upgrade"`
}

type snapshotOutput struct {
	Snapshots []string `json:"snapshots" jsonschema:"all that can be restored"`
}

func (s *session) addSnapshotTools() {
	const help = "Save all the sandbox's files, installed packages included, before a change that you may want to " +
		"undo. Mounted folders and memory are not saved. The session keeps up to %d; a name used again is replaced."
	s.snapshots.byName = map[string]*sandbox.Checkpoint{}
	addTool(s, &mcp.Tool{
		Name:        "create_snapshot",
		Description: fmt.Sprintf(help, maxSnapshots),
		Annotations: &mcp.ToolAnnotations{OpenWorldHint: new(false)},
	}, s.createSnapshot)
	addTool(s, &mcp.Tool{
		Name: "restore_snapshot",
		Description: "Put all files back as create_snapshot saved them, and discard the changes since. " +
			"Mounted folders stay as they are. Every process ends, and run_code forgets its state.",
		Annotations: &mcp.ToolAnnotations{OpenWorldHint: new(false)},
	}, s.restoreSnapshot)
}

func (s *session) createSnapshot(ctx context.Context, in snapshotInput) (snapshotOutput, error) {
	if in.Name == "" || len(in.Name) > maxSnapshotNameBytes {
		return snapshotOutput{}, fmt.Errorf("a name has 1 to %d bytes", maxSnapshotNameBytes)
	}
	s.snapshots.mu.Lock()
	defer s.snapshots.mu.Unlock()
	replaced := s.snapshots.byName[in.Name]
	if replaced == nil && len(s.snapshots.byName) >= maxSnapshots {
		const problem = "a session keeps at most %d snapshots; replace one of %q"
		return snapshotOutput{}, fmt.Errorf(problem, maxSnapshots, s.snapshots.names())
	}
	saved, err := s.service.Checkpoint(ctx, s.agent, s.target)
	if err != nil {
		return snapshotOutput{}, err
	}
	s.snapshots.byName[in.Name] = saved
	if replaced != nil {
		_ = replaced.Close() // a sweep removes what this cannot
	}
	return snapshotOutput{Snapshots: s.snapshots.names()}, nil
}

func (s *session) restoreSnapshot(ctx context.Context, in snapshotInput) (snapshotOutput, error) {
	s.snapshots.mu.Lock()
	defer s.snapshots.mu.Unlock()
	saved := s.snapshots.byName[in.Name]
	if saved == nil {
		const problem = "no snapshot is named %.100q; this session has %q"
		return snapshotOutput{}, fmt.Errorf(problem, in.Name, s.snapshots.names())
	}
	return snapshotOutput{Snapshots: s.snapshots.names()}, s.service.RollBack(ctx, s.agent, s.target, saved)
}

// names needs the lock.
func (s *snapshots) names() []string { return slices.Sorted(maps.Keys(s.byName)) }

func (s *snapshots) close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, saved := range s.byName {
		err = errors.Join(err, saved.Close())
	}
	clear(s.byName)
	return err
}
