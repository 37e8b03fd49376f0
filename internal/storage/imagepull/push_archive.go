package imagepull

import (
	"archive/tar"
	"bufio"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/moby/go-archive"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/layers"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
	"golang.org/x/sys/unix"
)

const (
	attributeRecord = "SCHILY.xattr."
	// redirectRecord is only in a snapshot of the default root, where a renamed folder's files are the host's.
	redirectRecord = "NATIVESANDBOX.redirect"
)

var typeFlags = map[uint32]byte{
	unix.S_IFREG: tar.TypeReg, unix.S_IFDIR: tar.TypeDir, unix.S_IFLNK: tar.TypeSymlink, unix.S_IFIFO: tar.TypeFifo,
}

// layerArchive makes the same archive of a stack each time that it is opened, so a push needs no room on disk.
type layerArchive struct {
	walking sync.Mutex
	files   *layers.Flat
	folder  string // where the files are in the root
	owners  userns.Map
	isPart  bool // it is not the image beneath
}

// openArchives refuses, before any file is read, what a pull would refuse. The archives last as long as the process.
func openArchives(request pullproto.Push) (archives []*layerArchive, err error) {
	limits := newFilter(pullproto.Unpack{MaxBytes: request.MaxBytes, MaxEntries: request.MaxEntries})
	count := func(header *tar.Header, _ func() (*os.File, error)) error { return limits.count(header) }
	for i, stack := range request.Layers {
		made := &layerArchive{folder: ".", owners: request.Owners}
		if part := i - request.Snapshot.ImageLayers(); part >= 0 {
			made.folder = pullproto.FolderOf(request.Snapshot.Parts[part])
			made.isPart = true
		}
		made.files, err = stack.Flatten()
		if err != nil {
			return nil, err
		}
		if err := made.walk(count); err != nil {
			return nil, err
		}
		archives = append(archives, made)
	}
	return archives, nil
}

func (a *layerArchive) open() (io.ReadCloser, error) {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(a.write(writer)) }()
	return reader, nil
}

func (a *layerArchive) write(out io.Writer) error {
	buffered := bufio.NewWriterSize(out, 256<<10)
	writer := tar.NewWriter(buffered)
	err := a.walk(func(header *tar.Header, open func() (*os.File, error)) error {
		if err := writer.WriteHeader(header); err != nil {
			return fmt.Errorf("pack %.200q: %w", header.Name, err)
		}
		if header.Size == 0 {
			return nil
		}
		file, err := open()
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(writer, file)
		return err
	})
	if err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func (a *layerArchive) walk(visit func(*tar.Header, func() (*os.File, error)) error) error {
	a.walking.Lock()
	defer a.walking.Unlock()
	return a.files.Walk(func(entry layers.Entry, open func() (*os.File, error)) error {
		name := path.Join(a.folder, entry.Path)
		if strings.HasPrefix(path.Base(name), archive.WhiteoutPrefix) {
			return fmt.Errorf("in an image, a name like %.200q means a deletion; rename it, and take another snapshot",
				"/"+name)
		}
		if name == "." && !a.isPart {
			entry.ModTime = time.Unix(0, 0) // it is that of the pull, and would give each host another layer
		}
		if entry.Mode == 0 {
			return visit(whiteoutOf(name), nil)
		}
		if err := visit(a.header(name, entry), open); err != nil {
			return err
		}
		// The workspace began as a copy of the image's, and takes its place.
		if entry.Opaque || a.folder == "workspace" && entry.Path == "." {
			return visit(emptyFile(path.Join(name, archive.WhiteoutOpaqueDir)), nil)
		}
		return nil
	})
}

func (a *layerArchive) header(name string, entry layers.Entry) *tar.Header {
	header := &tar.Header{
		Typeflag: typeFlags[entry.Mode&unix.S_IFMT], Name: name, Linkname: entry.Target, Size: entry.Size,
		Mode: int64(entry.Mode &^ unix.S_IFMT), ModTime: entry.ModTime,
		Format: tar.FormatPAX, PAXRecords: map[string]string{},
	}
	header.Uid, _ = a.owners.Users.Inside(entry.UID)
	header.Gid, _ = a.owners.Groups.Inside(entry.GID)
	if entry.SameAs != "" {
		header.Typeflag = tar.TypeLink
		header.Linkname = path.Join(a.folder, entry.SameAs)
		header.Size = 0
		return header
	}
	if header.Typeflag == tar.TypeDir {
		header.Name += "/"
	}
	for attribute, value := range entry.Attributes {
		header.PAXRecords[attributeRecord+attribute] = value
	}
	if entry.Redirect != "" {
		header.PAXRecords[redirectRecord] = entry.Redirect
	}
	return header
}
