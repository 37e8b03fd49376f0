package rootfs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
	"golang.org/x/sys/unix"
)

// An image is a stack of diffs, which it shares with every image that begins with the same layers.

const (
	// maxImageDiffs keeps an overlay's options short. The last diff holds all the layers from there on.
	maxImageDiffs = 64
	diffFile      = "diff.json"
)

// diffRecord is the diffFile of an image's diff.
type diffRecord struct {
	Version int   `json:"version"`
	Bytes   int64 `json:"bytes"` // in its files and those of the diffs beneath it
}

// diffIDs names the diff of each layer, by all that decides what it holds.
func diffIDs(digests []string, owners *userns.Map) []string {
	ids := make([]string, len(digests))
	chain := sha256.New()
	if owners != nil {
		fmt.Fprintln(chain, *owners)
	}
	for i, digest := range digests {
		fmt.Fprintln(chain, digest)
		ids[i] = fmt.Sprintf("%x", chain.Sum(nil))
	}
	for i := maxImageDiffs - 1; i < len(ids); i++ {
		ids[i] = ids[len(ids)-1]
	}
	return ids
}

// unpackLayers has the helper unpack the layers that the store lacks, and claims all of them for the image in dir.
// It returns the image's diffs, top first, and its size.
func (s *Store) unpackLayers(
	helper *helper, digests []string, request pullproto.Unpack, dir string,
) (diffs []string, size int64, err error) {
	ids := diffIDs(digests, request.Owners)
	drafts := filepath.Join(dir, "new")
	for _, id := range ids {
		var stored diffRecord
		folder := s.diffDir(id)
		allStoredSoFar := request.Stored == len(request.Dirs)
		if allStoredSoFar && s.claim(folder, dir) == nil && readJSON(filepath.Join(folder, diffFile), &stored) == nil {
			request.Stored++
			request.StoredBytes = stored.Bytes
		} else {
			folder = filepath.Join(drafts, id)
			if err := s.makeOwned(filepath.Join(folder, layers.Files)); err != nil {
				return nil, 0, err
			}
		}
		request.Dirs = append(request.Dirs, filepath.Join(folder, layers.Files))
	}
	unpacked, err := helper.ask(request)
	if err != nil {
		return nil, 0, err
	}
	size = request.StoredBytes
	for i, id := range ids[request.Stored:] {
		size = unpacked.Sizes[i]
		if err := writeJSON(filepath.Join(drafts, id, diffFile), diffRecord{formatVersion, size}); err != nil {
			return nil, 0, err
		}
	}
	diffs = slices.Compact(ids)
	slices.Reverse(diffs)
	return diffs, size, s.addDrafts(drafts, dir)
}

// addDrafts stores each diff in the folder drafts, for holder.
func (s *Store) addDrafts(drafts, holder string) error {
	paths, err := listDir(drafts)
	if err != nil || len(paths) == 0 {
		return err
	}
	if err := syncFileSystem(drafts); err != nil {
		return err
	}
	for _, draft := range paths {
		if err := s.addDiff(draft, holder); err != nil {
			return err
		}
	}
	return RemoveAll(drafts)
}

// imageFolders returns the folders that show a claimed image, top first.
func (s *Store) imageFolders(image Image, dir string) ([]string, error) {
	// One that was stored in format 1 has all its files in a folder of its own, as does the default root.
	if whole := filepath.Join(dir, layers.Files); exists(whole) {
		return []string{whole}, nil
	}
	record, err := s.readImage(image.Digest)
	var folders []string
	for _, id := range record.Diffs {
		folders = append(folders, filepath.Join(s.diffDir(id), layers.Files))
	}
	return folders, err
}

// mountImage sets imageRoot, where the image's own files can be read.
func (p *Plan) mountImage() error {
	switch len(p.ImageFolders) {
	case 0:
		return nil
	case 1:
		p.imageRoot = p.ImageFolders[0]
		return nil
	}
	p.imageRoot = stageImage
	if err := os.Mkdir(stageImage, 0o700); err != nil {
		return err
	}
	err := layers.Overlay{Lower: p.ImageFolders, Rootless: p.Rootless}.Mount(stageImage, safeFlags|unix.MS_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("image %s is damaged (%w); run `nativesandbox images rm`, and pull it again",
			p.Config.Image.Ref, err)
	}
	return explainOverlay(err)
}
