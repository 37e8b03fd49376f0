package imagepull

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/moby/go-archive/compression"
)

const tagAnnotation = "org.opencontainers.image.ref.name"

func findInLayout(dir, tag string) (*image, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, fmt.Errorf("%w; oci: takes a folder with an index.json, and docker-archive: a file", err)
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, fmt.Errorf("read its index.json: %w", err)
	}
	byTag := map[string][]v1.Descriptor{}
	var tags []string
	for _, entry := range manifest.Manifests {
		name := entry.Annotations[tagAnnotation]
		byTag[name] = append(byTag[name], entry)
		if name != "" && len(byTag[name]) == 1 {
			tags = append(tags, name)
		}
	}
	if tag == "" && len(tags) == 0 {
		return choose(index, manifest.Manifests, 0)
	}
	// When a tag is written again, the image that had it stays in the index with no tag.
	if tag == "" && len(tags) == 1 {
		tag = tags[0]
	}
	// Some tools write a whole reference where others write its tag.
	hasOtherTag := func(name string) bool { return !strings.HasSuffix(name, ":"+tag) }
	matches := slices.DeleteFunc(slices.Clone(tags), hasOtherTag)
	switch {
	case tag == "" && byTag["latest"] != nil:
		tag = "latest"
	case byTag[tag] == nil && len(matches) == 1:
		tag = matches[0]
	case tag == "" || byTag[tag] == nil:
		return nil, fmt.Errorf("its tags are %q; name one as oci:PATH:TAG", tags)
	}
	return choose(index, byTag[tag], 0)
}

func findInArchive(path, tag string) (*image, error) {
	open := func() (io.ReadCloser, error) { return openArchive(path) }
	manifest, err := tarball.LoadManifest(open)
	if err != nil {
		return nil, fmt.Errorf("%w; docker-archive: takes a file from `docker save`, and oci: a folder", err)
	}
	var chosen *name.Tag
	if tag != "" {
		parsed, err := name.NewTag(tag)
		if err != nil {
			return nil, err
		}
		chosen = &parsed
	} else if len(manifest) > 1 {
		var tags []string
		for _, entry := range manifest {
			tags = append(tags, entry.RepoTags...)
		}
		return nil, fmt.Errorf("it holds the images %q; name one as docker-archive:PATH:NAME:TAG", tags)
	}
	source, err := tarball.Image(open, chosen)
	if err != nil {
		return nil, err
	}
	config, err := source.RawConfigFile()
	if err != nil {
		return nil, err
	}
	found, err := fromConfig(config)
	if err != nil {
		return nil, err
	}
	for i := range found.diffIDs {
		found.layers = append(found.layers, layer{open: func() (io.ReadCloser, error) {
			layers, err := source.Layers()
			if err != nil {
				return nil, err
			}
			if len(layers) != len(found.diffIDs) {
				return nil, fmt.Errorf("the archive has %d layers and its configuration %d; save it again",
					len(layers), len(found.diffIDs))
			}
			return layers[i].Uncompressed()
		}})
	}
	return found, nil
}

// openArchive also reads what `docker save | gzip` writes. A plain archive stays seekable.
func openArchive(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	magic := make([]byte, 16)
	if n, _ := file.ReadAt(magic, 0); compression.Detect(magic[:n]) == compression.None {
		return file, nil
	}
	plain, err := compression.DecompressStream(file)
	if err != nil {
		file.Close()
		return nil, err
	}
	return decompressedFile{plain, file}, nil
}

type decompressedFile struct {
	io.ReadCloser
	file *os.File
}

func (d decompressedFile) Close() error {
	defer d.file.Close()
	return d.ReadCloser.Close()
}
