package rootfs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

// PullSnapshot fetches an image that PushSnapshot made. Give the draft an ID and a Name, publish it, and close it.
func (s *Store) PullSnapshot(ctx context.Context, ref string) (*Draft, error) {
	source, name, err := parseRef(ref)
	if err != nil {
		return nil, err
	}
	draft, err := s.BeginSnapshot(Config{Image: Image{Digest: Scratch}})
	if err != nil {
		return nil, err
	}
	if err := s.pullInto(ctx, draft, source); err != nil {
		return nil, errors.Join(fmt.Errorf("pull %s: %w", name, cmp.Or(ctx.Err(), err)), draft.Close())
	}
	return draft, nil
}

func (s *Store) pullInto(ctx context.Context, draft *Draft, source pullproto.Source) error {
	helper, err := s.startHelper(ctx)
	if err != nil {
		return err
	}
	defer helper.stop()
	found, err := helper.ask(pullproto.Find{Version: pullproto.Version, Source: source})
	if err != nil {
		return err
	}
	if found.Snapshot == nil {
		return errorOf(ErrInvalid, "it is not a pushed snapshot; start a sandbox from it with --image")
	}
	draft.Sandbox = found.Snapshot.Sandbox
	draft.CreatedAt = found.Snapshot.CreatedAt
	draft.Labels = found.Snapshot.Labels
	draft.Stacks, draft.AddedBytes, err = s.unpackParts(helper, found, draft.folder(), draft.work)
	if err != nil {
		return err
	}
	draft.Image, err = s.imageBeneath(ctx, helper, found, draft.folder())
	return err
}

// imageBeneath claims for holder the image that a pushed snapshot lies on.
func (s *Store) imageBeneath(ctx context.Context, helper *helper, found pullproto.Reply, holder string) (Image, error) {
	startup := found.Startup
	image := Image{
		Ref: found.Snapshot.Image, Digest: found.Snapshot.ImageDigest, Env: found.Env,
		User: startup.User, WorkingDir: startup.WorkingDir, Entrypoint: startup.Entrypoint, Cmd: startup.Cmd,
	}
	if found.Snapshot.ImageLayers() == 0 {
		image.Ref = image.Digest
		return image, nil
	}
	if _, err := s.claimImage(image, holder); !errors.Is(err, ErrNoImage) {
		return image, err
	}
	// The first layer becomes an image by itself, which all snapshots of the same image share.
	base := pullproto.Reply{Env: found.Env, Startup: startup, Layers: found.Layers[:1]}
	identity, err := json.Marshal(base)
	if err != nil {
		return image, err
	}
	base.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256(identity))
	record, err := s.storeImage(ctx, helper, base)
	if err != nil {
		return image, err
	}
	image = record.image(image.Ref)
	_, err = s.claimImage(image, holder)
	return image, err
}

func checkPushed(snapshot *pullproto.Snapshot) error {
	if snapshot.Version > pullproto.SnapshotVersion {
		return fmt.Errorf("the snapshot %w", errNewer)
	}
	_, isDigest := digestHex(snapshot.ImageDigest)
	isSound := isDigest || snapshot.ImageDigest == Host || snapshot.ImageDigest == Scratch
	isSound = isSound && len(snapshot.Image) <= maxRefBytes && slices.Contains(snapshot.Parts, WorkspacePart)
	for i, part := range snapshot.Parts {
		isSound = isSound && pullproto.FolderOf(part) != "" && !slices.Contains(snapshot.Parts[:i], part)
	}
	if !isSound {
		return errors.New("its description of the snapshot is damaged; push it again")
	}
	return nil
}

// unpackParts has the helper unpack the parts that the store lacks, and claims all of them for holder.
func (s *Store) unpackParts(
	helper *helper, found pullproto.Reply, holder, scratch string,
) (stacks Stacks, added int64, err error) {
	snapshot := found.Snapshot
	if err := checkPushed(snapshot); err != nil {
		return nil, 0, err
	}
	request, err := s.newUnpack(scratch)
	if err != nil {
		return nil, 0, err
	}
	stacks = Stacks{}
	drafts := filepath.Join(holder, "new")
	for i, part := range snapshot.Parts {
		digest := found.Layers[snapshot.ImageLayers()+i]
		id := diffIDs([]string{fmt.Sprintf("%q %v %s", part, snapshot.IsOfDefaultRoot(), digest)}, request.Owners)[0]
		var stored diffRecord
		var folder string
		if s.claim(s.diffDir(id), holder) != nil || readJSON(filepath.Join(s.diffDir(id), diffFile), &stored) != nil {
			folder = filepath.Join(drafts, id, layers.Files)
			if err := s.makeOwned(folder); err != nil {
				return nil, 0, err
			}
		}
		request.Parts = append(request.Parts, folder)
		stacks[part] = []layers.Layer{{ID: id, Bytes: stored.Bytes}}
	}
	unpacked, err := helper.ask(request)
	if err != nil {
		return nil, 0, err
	}
	for i, folder := range request.Parts {
		if folder == "" {
			continue
		}
		size := unpacked.Sizes[i]
		stacks[snapshot.Parts[i]][0].Bytes = size
		added += size
		record := filepath.Join(filepath.Dir(folder), diffFile)
		if err := writeJSON(record, diffRecord{formatVersion, size}); err != nil {
			return nil, 0, err
		}
	}
	return stacks, added, s.addDrafts(drafts, holder)
}

// SnapshotIn returns what to start from in place of an image that holds only changes to the default root.
// It returns nil for any other image.
func (s *Store) SnapshotIn(image Image) (*Snapshot, error) {
	hex, isStored := digestHex(image.Digest)
	if !isStored {
		return nil, nil
	}
	record, err := s.readImage(image.Digest)
	if err != nil || record.Parts == nil {
		return nil, err
	}
	return &Snapshot{Name: image.Ref, ID: hex, Image: Image{Ref: Host, Digest: Host}, Stacks: record.Parts}, nil
}
