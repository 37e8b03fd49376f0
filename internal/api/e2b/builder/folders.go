package builder

import (
	"archive/tar"
	"errors"
	"path"
)

// maxFolderBytes bounds the names of the folders of one COPY, which are kept in memory.
const maxFolderBytes = 16 << 20

// folderWriter writes an archive that adds to the sandbox's folders and replaces none. With an entry for a folder
// that is there, tar would change its owner, or put an empty one in place of a link such as /bin.
type folderWriter struct {
	*tar.Writer
	isFolder func(name string) bool // in the sandbox
	known    map[string]bool        // that are there, or have been written
	bytes    int
}

func newFolderWriter(out *tar.Writer, top string, isFolder func(name string) bool) *folderWriter {
	return &folderWriter{Writer: out, isFolder: isFolder, known: map[string]bool{"/": true, top: true}}
}

// WriteHeader first adds the folders above the entry that are missing, with the entry's owner.
func (w *folderWriter) WriteHeader(header *tar.Header) error {
	name := rooted(header.Name)
	if above := path.Dir(name); !w.known[above] {
		err := w.WriteHeader(&tar.Header{
			Typeflag: tar.TypeDir, Name: "." + above, Mode: 0o755,
			ModTime: header.ModTime, Uid: header.Uid, Gid: header.Gid,
		})
		if err != nil {
			return err
		}
	}
	if header.Typeflag != tar.TypeDir {
		return w.Writer.WriteHeader(header)
	}
	if w.known[name] {
		return nil
	}
	w.known[name] = true
	w.bytes += len(name)
	if w.bytes > maxFolderBytes {
		return errors.New("it has too many folders; copy it in parts")
	}
	if w.isFolder(name) {
		return nil
	}
	return w.Writer.WriteHeader(header)
}

// hasFolder follows links, as tar does on the way to a file.
func (j *job) hasFolder(name string) bool {
	details, err := j.Service.Files(j.who(), j.target, "0:0").Describe(j.ctx, name)
	if details.Resolved != nil {
		return details.Resolved.Type == "directory"
	}
	return err == nil && details.Type == "directory"
}
