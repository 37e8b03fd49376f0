package sandbox

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
)

// Stored is what a group of sandboxes and snapshots keeps in the store.
type Stored struct {
	// SnapshotBytes counts once what they share. It includes the files of a removed snapshot
	// that one of them still shows, and leaves out those that a snapshot of no group has too.
	SnapshotBytes int64
	// Images holds the digests of the images beneath them.
	Images map[string]bool
}

// StoredByLabel groups sandboxes and snapshots by the value of a label.
func (m *Manager) StoredByLabel(_ context.Context, label string) (map[string]Stored, error) {
	store, err := m.host.Images()
	if err != nil {
		return nil, err
	}
	snapshots, err := store.Snapshots()
	if err != nil {
		return nil, err
	}
	recs, err := m.host.Records.Readable()
	if err != nil {
		return nil, err
	}
	groups := map[string]Stored{}
	sizes := map[string]map[string]int64{} // by group and layer
	add := func(group, image string, stacks rootfs.Stacks) {
		if sizes[group] == nil {
			sizes[group] = map[string]int64{}
			groups[group] = Stored{Images: map[string]bool{}}
		}
		groups[group].Images[image] = true
		for _, stack := range stacks {
			for _, layer := range stack {
				sizes[group][layer.ID] = layer.Bytes
			}
		}
	}
	for _, snapshot := range snapshots {
		add(snapshot.Labels[label], snapshot.Image.Digest, snapshot.Stacks)
	}
	for _, rec := range recs {
		if group := rec.Settings.Labels[label]; group != "" {
			add(group, rec.Settings.Image.Digest, rec.Stacks)
		}
	}
	delete(groups, "")
	for group, stored := range groups {
		for layer, bytes := range sizes[group] {
			if _, isCommon := sizes[""][layer]; !isCommon {
				stored.SnapshotBytes += bytes
			}
		}
		groups[group] = stored
	}
	return groups, nil
}
