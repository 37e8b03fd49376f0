package records

import "slices"

// Origin is the snapshot that a sandbox started from. That of a fork has no name.
type Origin struct {
	Snapshot string `json:"snapshot,omitempty"`
	ID       string `json:"id"`
}

// ForFork returns what a fork keeps of these settings: all but what would let it pass for its parent,
// or change what its parent shares with the host.
func (s Settings) ForFork() Settings {
	s.Mounts = slices.DeleteFunc(slices.Clone(s.Mounts), func(mount Mount) bool { return !mount.ReadOnly })
	s.Labels = nil
	return s.WithoutPortsOrSecrets()
}

// HasStackedWorkspace says whether the workspace's folder holds only the changes to that of a snapshot.
func (r *Record) HasStackedWorkspace() bool { return len(r.Stacks["workspace"]) > 0 }

// SharesOverlayWith says whether two builds write to the same folder through an overlay.
func (r *Record) SharesOverlayWith(other *Record) bool {
	return r.OverlayID == other.OverlayID || r.WorkspaceID == other.WorkspaceID && r.HasStackedWorkspace()
}
