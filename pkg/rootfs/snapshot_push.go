package rootfs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

// A pushed snapshot is an image with one layer for the files of its own image, and then one for each part.

// Pushed says what a registry has been given.
type Pushed = pullproto.Pushed

// PushSnapshot sends a snapshot to a registry, as the image ref.
func (s *Store) PushSnapshot(ctx context.Context, snapshot Snapshot, ref string) (Pushed, error) {
	source, name, err := parseRef(ref)
	if err != nil {
		return Pushed{}, err
	}
	if source.Transport != pullproto.Registry {
		return Pushed{}, errorOf(ErrInvalid, "a snapshot is pushed to a registry; write [HOST/]NAME[:TAG]")
	}
	pushed, err := s.push(ctx, snapshot, name)
	if err != nil {
		return Pushed{}, fmt.Errorf("push %s: %w", name, cmp.Or(ctx.Err(), err))
	}
	return pushed, nil
}

func (s *Store) push(ctx context.Context, snapshot Snapshot, ref string) (Pushed, error) {
	// The draft's claims keep the files if the snapshot is removed meanwhile.
	holder, err := s.BeginSnapshot(Config{Image: snapshot.Image})
	if err != nil {
		return Pushed{}, err
	}
	defer holder.Close() // Sweep removes what this cannot
	if _, err := s.claimStacks(Config{Stacks: snapshot.Stacks, Dir: holder.folder()}); err != nil {
		return Pushed{}, err
	}
	request, err := s.planPush(snapshot, holder.folder())
	if err != nil {
		return Pushed{}, err
	}
	request.Ref = ref
	helper, err := s.startHelperWith(ctx, userns.Start)
	if err != nil {
		return Pushed{}, err
	}
	defer helper.stop()
	reply, err := helper.ask(pullproto.Find{Version: pullproto.Version, Push: &request})
	return reply.Pushed, err
}

func (s *Store) planPush(snapshot Snapshot, holder string) (request pullproto.Push, err error) {
	image := snapshot.Image
	request = pullproto.Push{
		Snapshot: pullproto.Snapshot{
			Version: pullproto.SnapshotVersion, Sandbox: snapshot.Sandbox, CreatedAt: snapshot.CreatedAt,
			Labels: snapshot.Labels, Image: image.Ref, ImageDigest: image.Digest,
		},
		Env: image.Env,
		Startup: pullproto.Startup{
			User: image.User, WorkingDir: image.WorkingDir, Entrypoint: image.Entrypoint, Cmd: image.Cmd,
		},
		Owners:     userns.MapOf(s.owner.UID, s.owner.GID),
		MaxEntries: maxImageEntries,
	}
	rootless := os.Geteuid() != 0
	if rootless { // the helper numbers ids as a sandbox does
		request.Owners = userns.Map{Users: userns.Range{Rest: 1}, Groups: userns.Range{Rest: 1}}
	}
	var imageFolders []string
	if request.Snapshot.ImageLayers() > 0 {
		dir, err := s.claimImage(image, holder)
		if err != nil {
			return request, err
		}
		imageFolders, err = s.imageFolders(image, dir)
		if err != nil {
			return request, err
		}
		request.Layers = []layers.Stack{{Folders: imageFolders, Complete: true, Rootless: rootless}}
	}
	if len(imageFolders) == 0 && image.Digest != Host { // an image may have no layer
		request.Layers = nil
		request.Snapshot.ImageDigest = Scratch
	}
	for _, part := range slices.Sorted(maps.Keys(snapshot.Stacks)) {
		stack := layers.Stack{Rootless: rootless}
		for _, layer := range snapshot.Stacks[part] {
			stack.Folders = append(stack.Folders, filepath.Join(s.diffDir(layer.ID), layers.Files))
		}
		stack.Complete = part == WorkspacePart || request.Snapshot.ImageDigest == Scratch
		if !stack.Complete {
			stack.Beneath = imageFolders
		}
		request.Layers = append(request.Layers, stack)
		request.Snapshot.Parts = append(request.Snapshot.Parts, part)
	}
	request.MaxBytes, err = maxImageBytes()
	return request, err
}
