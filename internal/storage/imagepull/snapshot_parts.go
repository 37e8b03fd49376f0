package imagepull

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/go-archive"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
)

// snapshotIn returns nil unless the image is a snapshot as it was pushed. One that was built on that has its label too.
func snapshotIn(config *v1.ConfigFile) *pullproto.Snapshot {
	var snapshot pullproto.Snapshot
	if json.Unmarshal([]byte(config.Config.Labels[snapshotLabel]), &snapshot) != nil {
		return nil
	}
	if snapshot.ImageLayers()+len(snapshot.Parts) != len(config.RootFS.DiffIDs) {
		return nil
	}
	return &snapshot
}

// unpackParts makes a layer of each part of a snapshot that has a folder, and returns the space that each takes.
// Unlike those of an image, these lie on nothing as they are made, and keep all that a sandbox can give a file.
func (m *image) unpackParts(request pullproto.Unpack, progress io.Writer) (sizes []int64, err error) {
	first := m.snapshot.ImageLayers()
	limits := newFilter(request)
	for i, dir := range request.Parts {
		sizes = append(sizes, 0)
		if dir == "" {
			continue
		}
		source := m.layers[first+i]
		if source.size > request.MaxBytes {
			return nil, limits.tooLarge()
		}
		part := partReader{
			folder: pullproto.FolderOf(m.snapshot.Parts[i]), onHost: m.snapshot.IsOfDefaultRoot(), limits: limits,
		}
		fill := func(archive io.Reader) (err error) {
			sizes[i], err = part.unpack(archive, dir)
			return err
		}
		status := &bar{out: progress, label: fmt.Sprintf("layer %d/%d", first+i+1, len(m.layers))}
		if m.remote {
			source = download([]layer{source}, request.Scratch, &bars{layers: []*bar{status}})[0]
		}
		if err := readLayer(source, m.diffIDs[first+i], status, fill); err != nil {
			return nil, fmt.Errorf("layer %d of %d: %w", first+i+1, len(m.layers), err)
		}
	}
	return sizes, nil
}

type partReader struct {
	folder string // where the part is in the root
	onHost bool
	limits *filter
}

func (p partReader) unpack(source io.Reader, dir string) (size int64, err error) {
	builder, err := layers.NewBuilder(dir, os.Geteuid() != 0)
	if err != nil {
		return 0, err
	}
	defer builder.Close()
	if strings.HasPrefix(p.folder, "usr") {
		builder.Over = "/" + p.folder
	}
	source = io.TeeReader(source, p.limits)
	reader := tar.NewReader(source)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
		if err := p.add(builder, header, reader); err != nil {
			return 0, fmt.Errorf("entry %.200q: %w", header.Name, err)
		}
	}
	// The digest covers what follows the last entry too.
	if _, err := io.Copy(io.Discard, source); err != nil {
		return 0, err
	}
	return builder.Bytes, builder.Finish()
}

func (p partReader) add(builder *layers.Builder, header *tar.Header, content io.Reader) error {
	header.Name = cleanName(header.Name)
	if err := p.limits.count(header); err != nil {
		return err
	}
	name, err := p.within(header.Name)
	if err != nil {
		return err
	}
	if path.Base(name) == archive.WhiteoutOpaqueDir {
		return builder.MakeOpaque(path.Dir(name))
	}
	if hidden, ok := strings.CutPrefix(path.Base(name), archive.WhiteoutPrefix); ok {
		return builder.Add(layers.Entry{Path: strings.TrimSuffix(name, path.Base(name)) + hidden}, nil)
	}
	entry, err := p.entry(name, header)
	if err != nil {
		return err
	}
	return builder.Add(entry, content)
}

func (p partReader) entry(name string, header *tar.Header) (entry layers.Entry, err error) {
	entry = layers.Entry{Path: name, UID: -1, GID: -1, ModTime: header.ModTime, Target: header.Linkname}
	if header.Typeflag == tar.TypeLink {
		entry.SameAs, err = p.within(cleanName(header.Linkname))
		return entry, err
	}
	for kind, flag := range typeFlags {
		if flag == header.Typeflag {
			entry.Mode = kind | uint32(header.Mode&0o7777)
		}
	}
	if entry.Mode == 0 {
		return entry, errors.New("a snapshot holds no file of its kind")
	}
	if owners := p.limits.request.Owners; owners != nil {
		entry.UID = onHost(header.Uid, owners.Users)
		entry.GID = onHost(header.Gid, owners.Groups)
	}
	entry.Attributes = map[string]string{}
	for record, value := range header.PAXRecords {
		if attribute, ok := strings.CutPrefix(record, attributeRecord); ok {
			entry.Attributes[attribute] = value
		}
	}
	if p.onHost && p.folder != "workspace" {
		entry.Redirect = header.PAXRecords[redirectRecord]
	}
	if slices.Contains(strings.Split(entry.Redirect, "/"), "..") {
		return entry, errors.New("it was renamed from outside its part")
	}
	return entry, nil
}

// within returns a path of the root as one of the part.
func (p partReader) within(name string) (string, error) {
	if p.folder == "." {
		return name, nil
	}
	if name == p.folder {
		return ".", nil
	}
	rest, ok := strings.CutPrefix(name, p.folder+"/")
	if !ok {
		return "", fmt.Errorf("it is outside /%s", p.folder)
	}
	return rest, nil
}

func onHost(id int, ids userns.Range) int {
	if id == 0 {
		return ids.Root
	}
	return shifted(id, ids)
}
