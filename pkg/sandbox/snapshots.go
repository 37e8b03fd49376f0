package sandbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/container/agentproto"
	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// SnapshotOptions are the choices of Sandbox.Snapshot.
type SnapshotOptions struct {
	// Labels are for finding the snapshot. It takes none from the sandbox.
	Labels map[string]string
	// Replace lets it take the name of another snapshot, which is then removed. Otherwise that is ErrExists.
	Replace bool
}

// SnapshotInfo describes a snapshot.
type SnapshotInfo struct {
	Name        string    `json:"name"`
	ID          string    `json:"id"`
	Sandbox     string    `json:"sandbox"` // that it was taken of, which may be gone
	Image       string    `json:"image"`
	ImageDigest string    `json:"imageDigest"`
	SizeBytes   int64     `json:"sizeBytes"`  // on disk, without the image; other snapshots may share much of it
	AddedBytes  int64     `json:"addedBytes"` // the part of that which no earlier snapshot had
	CreatedAt   time.Time `json:"createdAt"`
	Problem     string    `json:"problem,omitempty"` // why it cannot be used

	Labels map[string]string `json:"labels,omitempty"`
}

// Snapshot saves all the sandbox's files as they are at one instant, and none of its mounts, settings or memory.
// A running sandbox is paused while what has changed since its last snapshot is copied. Spec.From starts from one.
func (s *Sandbox) Snapshot(ctx context.Context, name string, options SnapshotOptions) (SnapshotInfo, error) {
	if err := cmp.Or(records.CheckSnapshotName(name), records.CheckLabels(options.Labels)); err != nil {
		return SnapshotInfo{}, err
	}
	store, err := s.m.host.Images()
	if err != nil {
		return SnapshotInfo{}, err
	}
	if err := store.CheckSnapshotName(name, options.Replace); err != nil {
		return SnapshotInfo{}, err
	}
	draft, err := s.save(ctx)
	if err != nil {
		return SnapshotInfo{}, err
	}
	return publish(draft, name, options)
}

func (s *Sandbox) save(ctx context.Context) (*rootfs.Draft, error) {
	held, err := s.build.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	// A rebuild that was killed may have left the build before this one writing to the same files.
	if _, err := s.m.host.RemoveLeftovers(ctx, s.build.Entry, s.build.Record, agentproto.StatusRebuilt); err != nil {
		return nil, err
	}
	draft, err := s.build.Refreshed().Save(ctx, held)
	return draft, build.Classify(err)
}

// publish closes the draft.
func publish(draft *rootfs.Draft, name string, options SnapshotOptions) (SnapshotInfo, error) {
	defer draft.Close() // Sweep removes what this cannot
	draft.Name = name
	draft.Labels = mergeLabels(nil, options.Labels)
	if err := draft.Publish(options.Replace); err != nil {
		return SnapshotInfo{}, build.Classify(err)
	}
	return describeSnapshot(draft.Snapshot), nil
}

// Snapshots lists the snapshots, newest first.
func (m *Manager) Snapshots(context.Context) ([]SnapshotInfo, error) {
	store, err := m.host.Images()
	if err != nil {
		return nil, err
	}
	stored, err := store.Snapshots()
	infos := []SnapshotInfo{}
	for _, snapshot := range stored {
		infos = append(infos, describeSnapshot(snapshot))
	}
	return infos, err
}

// GetSnapshot describes one snapshot.
func (m *Manager) GetSnapshot(_ context.Context, name string) (SnapshotInfo, error) {
	snapshot, err := m.readSnapshot(name)
	if err != nil {
		return SnapshotInfo{}, err
	}
	return describeSnapshot(snapshot), nil
}

func (m *Manager) readSnapshot(name string) (rootfs.Snapshot, error) {
	store, err := m.host.Images()
	if err := errors.Join(records.CheckSnapshotName(name), err); err != nil {
		return rootfs.Snapshot{}, err
	}
	return store.Snapshot(name)
}

// RemoveSnapshot deletes a snapshot. What was made from it keeps its files, and the space of the others is freed.
func (m *Manager) RemoveSnapshot(ctx context.Context, name string) error {
	store, err := m.host.Images()
	if err := errors.Join(records.CheckSnapshotName(name), err); err != nil {
		return err
	}
	if err := store.RemoveSnapshot(name); err != nil {
		return err
	}
	_, err = m.evictSpares(ctx, func(set records.Settings) bool { return set.From.Snapshot == name })
	return err
}

func describeSnapshot(snapshot rootfs.Snapshot) SnapshotInfo {
	info := SnapshotInfo{
		Name:        snapshot.Name,
		ID:          snapshot.ID,
		Sandbox:     snapshot.Sandbox,
		Image:       snapshot.Image.Ref,
		ImageDigest: snapshot.Image.Digest,
		AddedBytes:  snapshot.AddedBytes,
		CreatedAt:   snapshot.CreatedAt,
		Problem:     snapshot.Problem,
		Labels:      snapshot.Labels,
	}
	for _, stack := range snapshot.Stacks {
		for _, layer := range stack {
			info.SizeBytes += layer.Bytes
		}
	}
	return info
}
