package imagepull

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

const (
	maxConfigBytes  = 8 << 20
	maxLayers       = 256
	maxEnvBytes     = 128 << 10
	maxStartupBytes = 128 << 10
	maxIndexDepth   = 4
)

// image is a verified configuration and the way to its layers.
type image struct {
	id      v1.Hash
	env     []string
	startup pullproto.Startup
	diffIDs []v1.Hash
	layers  []layer
	remote  bool

	snapshot *pullproto.Snapshot // if it is one
}

// layer is a tar archive, which may be compressed.
type layer struct {
	open   func() (io.ReadCloser, error)
	digest v1.Hash // of what open gives; zero where the source does not say
	size   int64   // likewise
}

func find(ctx context.Context, source pullproto.Source) (*image, error) {
	if source.Guarded != nil {
		return findGuarded(ctx, source.Location, *source.Guarded)
	}
	switch source.Transport {
	case pullproto.Layout:
		return findInLayout(source.Location, source.Tag)
	case pullproto.DockerArchive:
		return findInArchive(source.Location, source.Tag)
	}
	return findInRegistry(ctx, source.Location)
}

// fromManifest trusts the manifest, which the caller has verified.
func fromManifest(source v1.Image) (*image, error) {
	manifest, err := source.Manifest()
	if err != nil {
		return nil, err
	}
	size := manifest.Config.Size
	if size < 0 || size > maxConfigBytes {
		return nil, fmt.Errorf("its configuration has %d bytes, and the limit is %d", size, maxConfigBytes)
	}
	config, err := source.RawConfigFile()
	if err != nil {
		return nil, err
	}
	if err := verifyBytes("configuration", config, manifest.Config.Digest); err != nil {
		return nil, err
	}
	var layers []layer
	for _, descriptor := range manifest.Layers {
		if len(descriptor.URLs) > 0 || !descriptor.MediaType.IsLayer() || descriptor.Size < 0 {
			return nil, fmt.Errorf("layer %s (%s) is not a file system kept with the image; "+
				"use a Linux container image", descriptor.Digest, descriptor.MediaType)
		}
		layers = append(layers, layer{digest: descriptor.Digest, size: descriptor.Size,
			open: func() (io.ReadCloser, error) {
				blob, err := source.LayerByDigest(descriptor.Digest)
				if err != nil {
					return nil, err
				}
				return blob.Compressed()
			}})
	}
	found, err := fromConfig(config)
	if err != nil {
		return nil, err
	}
	found.layers = layers
	if len(layers) != len(found.diffIDs) {
		return nil, fmt.Errorf("its manifest has %d layers and its configuration %d; build it again",
			len(layers), len(found.diffIDs))
	}
	return found, nil
}

func fromConfig(raw []byte) (*image, error) {
	config, err := v1.ParseConfigFile(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("read its configuration: %w", err)
	}
	if !runsHere(config.Platform()) {
		return nil, wrongPlatform([]string{config.Platform().String()})
	}
	if count := len(config.RootFS.DiffIDs); count > maxLayers {
		return nil, fmt.Errorf("it has %d layers, and the limit is %d; squash it", count, maxLayers)
	}
	found := &image{diffIDs: config.RootFS.DiffIDs, snapshot: snapshotIn(config)}
	size := 0
	for _, entry := range config.Config.Env {
		size += len(entry) + 1
		if size > maxEnvBytes {
			return nil, fmt.Errorf("its ENV is over the limit of %d bytes", maxEnvBytes)
		}
		if strings.Index(entry, "=") > 0 && !strings.Contains(entry, "\x00") {
			found.env = append(found.env, entry)
		}
	}
	found.startup, err = startupOf(config.Config)
	if err != nil {
		return nil, err
	}
	found.id, _, err = v1.SHA256(bytes.NewReader(raw))
	return found, err
}

func startupOf(config v1.Config) (pullproto.Startup, error) {
	words := slices.Concat([]string{config.User, config.WorkingDir}, config.Entrypoint, config.Cmd)
	if len(strings.Join(words, " ")) > maxStartupBytes {
		return pullproto.Startup{}, fmt.Errorf("its USER, WORKDIR, ENTRYPOINT and CMD are over the limit of %d bytes",
			maxStartupBytes)
	}
	return pullproto.Startup{
		User:       config.User,
		WorkingDir: config.WorkingDir,
		Entrypoint: config.Entrypoint,
		Cmd:        config.Cmd,
	}, nil
}

func runsHere(platform *v1.Platform) bool {
	if platform == nil {
		return true
	}
	rightSystem := platform.OS == "" || platform.OS == "linux"
	rightProcessor := platform.Architecture == "" || platform.Architecture == runtime.GOARCH
	return rightSystem && rightProcessor
}

func wrongPlatform(offered []string) error {
	return fmt.Errorf("it is built for %q, and this host is linux/%s; use an image for this host",
		offered, runtime.GOARCH)
}

// choose takes the entry for this host from an index. Among several, it prefers the baseline variant.
func choose(index v1.ImageIndex, entries []v1.Descriptor, depth int) (*image, error) {
	var best *v1.Descriptor
	var offered []string
	variant := func(entry *v1.Descriptor) string {
		if entry.Platform == nil {
			return "~" // after every entry that names this platform
		}
		return entry.Platform.Variant
	}
	for _, entry := range entries {
		if !runsHere(entry.Platform) {
			offered = append(offered, entry.Platform.String())
		} else if (entry.MediaType.IsImage() || entry.MediaType.IsIndex()) &&
			(best == nil || variant(&entry) < variant(best)) {
			best = &entry
		}
	}
	switch {
	case best == nil && offered == nil:
		return nil, fmt.Errorf("its index lists no image")
	case best == nil:
		return nil, wrongPlatform(offered)
	case best.MediaType.IsImage():
		child, err := index.Image(best.Digest)
		if err != nil {
			return nil, err
		}
		if err := verifyManifest(child, best.Digest); err != nil {
			return nil, err
		}
		return fromManifest(child)
	case depth == maxIndexDepth:
		return nil, fmt.Errorf("its indexes are nested more than %d deep", maxIndexDepth)
	}
	child, err := index.ImageIndex(best.Digest)
	if err != nil {
		return nil, err
	}
	if err := verifyManifest(child, best.Digest); err != nil {
		return nil, err
	}
	manifest, err := child.IndexManifest()
	if err != nil {
		return nil, err
	}
	return choose(child, manifest.Manifests, depth+1)
}
