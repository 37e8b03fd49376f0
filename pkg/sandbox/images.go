package sandbox

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nativesandbox/nativesandbox/internal/storage/records"
	"github.com/nativesandbox/nativesandbox/pkg/rootfs"
	"github.com/nativesandbox/nativesandbox/pkg/sandbox/internal/build"
)

// ImageInfo describes a stored image.
type ImageInfo struct {
	Digest    string    `json:"digest"` // of its configuration; Docker calls this the image's ID
	Refs      []string  `json:"refs"`   // none once a later pull has taken them
	SizeBytes int64     `json:"sizeBytes"`
	PulledAt  time.Time `json:"pulledAt"`
	Sandboxes []string  `json:"sandboxes"`           // that use it
	Snapshots []string  `json:"snapshots,omitempty"` // likewise
	Problem   string    `json:"problem,omitempty"`
}

// RuntimeImage returns the usual image for "node" or "python".
func RuntimeImage(runtime string) (string, error) {
	switch strings.ToLower(strings.TrimSpace(runtime)) {
	case "node":
		return "node:22-alpine", nil
	case "python":
		return "python:3.12-alpine", nil
	}
	return "", errorOf(ErrInvalid, "unknown runtime %.80q; use node or python, or name an image", runtime)
}

// Pull stores the image that ref names now, as Spec.Image spells it. Create
// does so too, but asks a registry only for a reference that was never pulled.
func (m *Manager) Pull(ctx context.Context, ref string) (ImageInfo, error) {
	if ref == "" || ref == rootfs.Host || ref == rootfs.Scratch {
		return ImageInfo{}, errorOf(ErrInvalid, "%q needs no pull; "+
			"name a registry reference, oci:PATH or docker-archive:PATH", ref)
	}
	store, err := m.host.Images()
	if err != nil {
		return ImageInfo{}, err
	}
	image, err := store.Pull(ctx, ref)
	if err != nil {
		return ImageInfo{}, build.Classify(err)
	}
	return m.findImage(store, image.Digest)
}

// Images lists the stored images, newest first.
func (m *Manager) Images(context.Context) ([]ImageInfo, error) {
	store, err := m.host.Images()
	if err != nil {
		return nil, err
	}
	stored, err := store.Images()
	if err != nil {
		return nil, err
	}
	return m.describeImages(store, stored...)
}

// RemoveImage deletes a stored image, named by a reference or by at least 12 digits of its digest.
func (m *Manager) RemoveImage(ctx context.Context, ref string) error {
	store, err := m.host.Images()
	if err != nil {
		return err
	}
	image, err := m.findImage(store, ref)
	if err != nil {
		return err
	}
	if len(image.Sandboxes) > 0 {
		return errorOf(ErrImageInUse, "image %s is used by %s; remove that first with `nativesandbox rm`",
			ref, strings.Join(image.Sandboxes, ", "))
	}
	if len(image.Snapshots) > 0 {
		return errorOf(ErrImageInUse, "image %s is used by the snapshot %s; remove that first with "+
			"`nativesandbox snapshot rm`", ref, strings.Join(image.Snapshots, ", "))
	}
	return m.removeImage(ctx, store, image.Digest)
}

// removeImage ends the spares that hold an image. Another process may be starting more, so it tries again.
func (m *Manager) removeImage(ctx context.Context, store *rootfs.Store, digest string) error {
	holdsIt := func(set records.Settings) bool { return set.Image.Digest == digest }
	for range MaxPool {
		evicted, err := m.evictSpares(ctx, holdsIt)
		if err != nil {
			return err
		}
		if evicted == 0 {
			break
		}
	}
	return store.Remove(digest)
}

// PruneImages deletes every image that no snapshot and no sandbox uses, running or not, and returns them.
func (m *Manager) PruneImages(ctx context.Context) ([]ImageInfo, error) {
	pruned := []ImageInfo{}
	images, err := m.Images(ctx)
	if err != nil {
		return pruned, err
	}
	store, err := m.host.Images()
	if err != nil {
		return pruned, err
	}
	var errs []error
	isUsed := func(image ImageInfo) bool { return len(image.Sandboxes) > 0 || len(image.Snapshots) > 0 }
	for _, image := range slices.DeleteFunc(images, isUsed) {
		if ctx.Err() != nil {
			return pruned, ctx.Err()
		}
		if err := m.removeImage(ctx, store, image.Digest); err == nil {
			pruned = append(pruned, image)
		} else if !errors.Is(err, ErrImageInUse) {
			errs = append(errs, err)
		}
	}
	return pruned, errors.Join(append(errs, store.Sweep())...)
}

func (m *Manager) sweepImages() error {
	store, err := m.host.Images()
	if err != nil {
		return err
	}
	return store.Sweep()
}

func (m *Manager) findImage(store *rootfs.Store, ref string) (ImageInfo, error) {
	stored, err := store.Find(ref)
	if err != nil {
		return ImageInfo{}, err
	}
	images, err := m.describeImages(store, stored)
	return images[0], err
}

func (m *Manager) describeImages(store *rootfs.Store, stored ...rootfs.StoredImage) ([]ImageInfo, error) {
	recs, err := m.host.Records.Readable()
	snapshots, snapshotsErr := store.Snapshots()
	images := []ImageInfo{}
	for _, s := range stored {
		image := ImageInfo{Digest: s.Digest, Refs: s.Refs, SizeBytes: s.SizeBytes, PulledAt: s.PulledAt,
			Sandboxes: []string{}, Problem: s.Problem}
		for _, rec := range recs {
			if rec.Settings.Image.Digest == s.Digest {
				image.Sandboxes = append(image.Sandboxes, rec.Name)
			}
		}
		for _, snapshot := range snapshots {
			if snapshot.Image.Digest == s.Digest {
				image.Snapshots = append(image.Snapshots, snapshot.Name)
			}
		}
		images = append(images, image)
	}
	return images, errors.Join(err, snapshotsErr)
}
