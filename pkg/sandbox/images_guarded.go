package sandbox

import (
	"context"

	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// PullGuard holds the terms of PullGuarded.
type PullGuard = rootfs.Guard

// PullGuarded is Pull for someone who is not trusted with this host's credentials, paths, network or stored images.
// It takes only a registry's reference, and stores the image as OWNER@DIGEST, so that it moves no name of yours.
func (m *Manager) PullGuarded(ctx context.Context, ref, owner string, guard PullGuard) (ImageInfo, error) {
	store, err := m.host.Images()
	if err != nil {
		return ImageInfo{}, err
	}
	image, err := store.PullGuarded(ctx, ref, owner, guard)
	if err != nil {
		return ImageInfo{}, build.Classify(err)
	}
	return m.findImage(store, image.Digest)
}
