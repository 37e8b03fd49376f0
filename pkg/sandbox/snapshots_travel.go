package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// PushedSnapshot describes the image that a snapshot has become.
type PushedSnapshot struct {
	Name      string `json:"name"`
	Ref       string `json:"ref"`       // with the digest in place of the tag, so that it names this image for good
	Digest    string `json:"digest"`    // of its manifest
	SizeBytes int64  `json:"sizeBytes"` // of its packed layers
}

// PushSnapshot sends a snapshot to a registry as an OCI image, with its labels and the files of its own image.
// One of the default root goes without the host's files. Spec.Image runs it, and PullSnapshot brings it back.
func (m *Manager) PushSnapshot(ctx context.Context, name, ref string) (PushedSnapshot, error) {
	snapshot, err := m.readSnapshot(name)
	if err != nil {
		return PushedSnapshot{}, err
	}
	store, err := m.host.Images()
	if err != nil {
		return PushedSnapshot{}, err
	}
	pushed, err := store.PushSnapshot(ctx, snapshot, ref)
	if err != nil {
		return PushedSnapshot{}, build.Classify(err)
	}
	return PushedSnapshot{Name: name, Ref: pushed.Ref, Digest: pushed.Digest, SizeBytes: pushed.Bytes}, nil
}

// PullSnapshot stores as a snapshot an image that PushSnapshot made. options.Labels are laid over those that it had.
func (m *Manager) PullSnapshot(ctx context.Context, ref, name string, options SnapshotOptions) (SnapshotInfo, error) {
	if err := cmp.Or(records.CheckSnapshotName(name), records.CheckLabels(options.Labels)); err != nil {
		return SnapshotInfo{}, err
	}
	store, err := m.host.Images()
	if err != nil {
		return SnapshotInfo{}, err
	}
	if err := store.CheckSnapshotName(name, options.Replace); err != nil {
		return SnapshotInfo{}, err
	}
	draft, err := store.PullSnapshot(ctx, ref)
	if err != nil {
		return SnapshotInfo{}, build.Classify(err)
	}
	options.Labels = mergeLabels(draft.Labels, options.Labels)
	if err := cmp.Or(records.CheckName(draft.Sandbox), records.CheckLabels(options.Labels)); err != nil {
		return SnapshotInfo{}, errors.Join(fmt.Errorf("pull %s: %w", ref, err), draft.Close())
	}
	draft.ID = records.NewID()
	return publish(draft, name, options)
}
