package imagepull

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"path"
	"strings"

	"github.com/moby/go-archive"
	"github.com/nativesandbox/nativesandbox/internal/host/userns"
	"github.com/nativesandbox/nativesandbox/internal/storage/pullproto"
	"github.com/nativesandbox/nativesandbox/pkg/units"
)

const maxPathBytes = 4096

// filter stands between an image's layers and the code that writes them. It
// keeps the limits, and drops what only the host's root could use: devices,
// and extended attributes, which carry file capabilities and overlayfs's marks.
type filter struct {
	request pullproto.Unpack
	bytes   int64 // in files, holes included
	stream  int64 // in archives, headers and padding included
	entries int64
	seed    maphash.Seed
	folders map[uint64]bool // those already counted
	devices map[uint64]bool // the names of dropped devices, in any layer so far
}

func newFilter(request pullproto.Unpack) *filter {
	return &filter{
		request: request,
		bytes:   request.StoredBytes,
		seed:    maphash.MakeSeed(),
		folders: map[uint64]bool{},
		devices: map[uint64]bool{},
	}
}

func (f *filter) tooLarge() error {
	return fmt.Errorf("the image unpacks to more than the limit of %s; if you trust it, raise %s",
		units.Bytes(f.request.MaxBytes), pullproto.SizeVariable)
}

// Write counts an archive's bytes as they are read.
func (f *filter) Write(p []byte) (int, error) {
	f.stream += int64(len(p))
	if f.stream > f.request.MaxBytes {
		return 0, f.tooLarge()
	}
	return len(p), nil
}

func (f *filter) copy(out io.Writer, layer io.Reader) error {
	layer = io.TeeReader(layer, f)
	buffered, buffer := bufio.NewWriterSize(out, 256<<10), make([]byte, 64<<10)
	reader, writer := tar.NewReader(layer), tar.NewWriter(buffered)
	written := newLayerPaths()
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		header = f.clean(header)
		if header == nil {
			continue
		}
		if err := f.count(header); err != nil {
			return err
		}
		for _, entry := range written.rewrite(header) {
			if err := writer.WriteHeader(entry); err != nil {
				return fmt.Errorf("entry %q: %w", header.Name, err)
			}
			if _, err := io.CopyBuffer(writer, io.LimitReader(reader, entry.Size), buffer); err != nil {
				return err
			}
		}
	}
	// The digest covers what follows the last entry too.
	if _, err := io.Copy(io.Discard, layer); err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// clean returns a header with only the fields that are kept, or nil to drop the entry.
func (f *filter) clean(in *tar.Header) *tar.Header {
	name := cleanName(in.Name)
	if f.isDevice(in) {
		f.devices[maphash.String(f.seed, name)] = true
		return whiteoutOf(name) // it still replaces what a lower layer has there
	}
	delete(f.devices, maphash.String(f.seed, name))
	out := &tar.Header{
		Typeflag: in.Typeflag, Name: name, Linkname: in.Linkname,
		Mode: in.Mode & 0o7777, ModTime: in.ModTime, Format: tar.FormatPAX,
	}
	if owners := f.request.Owners; owners != nil {
		out.Uid = shifted(in.Uid, owners.Users)
		out.Gid = shifted(in.Gid, owners.Groups)
	}
	switch in.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		out.Typeflag = tar.TypeReg
		out.Size = in.Size
	case tar.TypeDir:
		out.Mode |= 0o700 // a sandbox's root may have no capability to override its own folders' modes
	case tar.TypeSymlink, tar.TypeLink, tar.TypeFifo:
	default:
		return nil
	}
	if strings.HasPrefix(out.Name, archive.WhiteoutLinkDir) { // AUFS's, which would be copied once for each link to it
		return nil
	}
	return out
}

func cleanName(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }

// isDevice reports whether an entry is a device, or a hard link to one.
func (f *filter) isDevice(header *tar.Header) bool {
	if header.Typeflag == tar.TypeLink {
		return f.devices[maphash.String(f.seed, cleanName(header.Linkname))]
	}
	return header.Typeflag == tar.TypeChar || header.Typeflag == tar.TypeBlock
}

// shifted returns the host's id for one of an image. It leaves 0 for extract to map.
func shifted(id int, ids userns.Range) int {
	if id < 0 || id >= userns.Count {
		id = userns.Overflow
	}
	if id == 0 {
		return 0
	}
	return ids.Rest + id - 1
}

func (f *filter) count(header *tar.Header) error {
	if len(header.Name) > maxPathBytes {
		return fmt.Errorf("entry %.80q has a path of more than %d bytes", header.Name, maxPathBytes)
	}
	if header.Size > f.request.MaxBytes-f.bytes {
		return f.tooLarge()
	}
	f.bytes += header.Size
	folder := header.Name
	if header.Typeflag != tar.TypeDir {
		folder = path.Dir(folder)
		f.entries++
	}
	// A path also makes the folders that lead to it.
	for ; folder != "." && !f.folders[maphash.String(f.seed, folder)]; folder = path.Dir(folder) {
		f.folders[maphash.String(f.seed, folder)] = true
		f.entries++
	}
	if f.entries > f.request.MaxEntries {
		return fmt.Errorf("the image has more than the limit of %d files and folders", f.request.MaxEntries)
	}
	return nil
}
