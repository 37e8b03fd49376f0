package imagepull

import (
	"archive/tar"
	"path"
	"strings"

	"github.com/moby/go-archive"
)

type pathKind int

const (
	unwritten     pathKind = iota
	impliedFolder          // only a path through it names it
	listedFolder
	nonFolder
)

// layerPaths records what one layer has written so far. In the OCI format a whiteout
// hides only lower layers, while go-archive deletes whatever is there when it comes to one.
type layerPaths struct {
	kinds      map[string]pathKind
	subfolders map[string][]string
}

func newLayerPaths() *layerPaths {
	return &layerPaths{kinds: map[string]pathKind{}, subfolders: map[string][]string{}}
}

// rewrite returns the entries that have go-archive do what header means.
func (l *layerPaths) rewrite(header *tar.Header) []*tar.Header {
	folder, base := path.Dir(header.Name), path.Base(header.Name)
	if base == archive.WhiteoutOpaqueDir {
		return append(l.listImplied(l.subfolders[folder]), header)
	}
	hiddenBase, isWhiteout := strings.CutPrefix(base, archive.WhiteoutPrefix)
	if !isWhiteout {
		l.add(header)
		return []*tar.Header{header}
	}
	hidden := path.Join(folder, hiddenBase)
	switch l.kinds[hidden] {
	case unwritten:
		return []*tar.Header{header}
	case nonFolder: // it has replaced what was there
		return nil
	default: // the folder stays, with only this layer's files
		opaque := emptyFile(path.Join(hidden, archive.WhiteoutOpaqueDir))
		return append(l.listImplied([]string{hidden}), opaque)
	}
}

func (l *layerPaths) add(header *tar.Header) {
	if header.Typeflag == tar.TypeDir {
		l.addFolders(header.Name)
		l.kinds[header.Name] = listedFolder
		return
	}
	l.addFolders(path.Dir(header.Name))
	l.kinds[header.Name] = nonFolder
}

// addFolders records a folder and those that lead to it.
func (l *layerPaths) addFolders(folder string) {
	for folder != "." && l.kinds[folder] == unwritten {
		parent := path.Dir(folder)
		l.kinds[folder] = impliedFolder
		l.subfolders[parent] = append(l.subfolders[parent], folder)
		folder = parent
	}
}

// listImplied returns an entry for each implied folder in these trees,
// because an opaque whiteout spares only the paths that have had one.
func (l *layerPaths) listImplied(folders []string) (headers []*tar.Header) {
	for _, folder := range folders {
		if l.kinds[folder] == impliedFolder {
			l.kinds[folder] = listedFolder
			headers = append(headers, &tar.Header{Typeflag: tar.TypeDir, Name: folder, Mode: 0o755})
		}
		if l.kinds[folder] == listedFolder {
			headers = append(headers, l.listImplied(l.subfolders[folder])...)
		}
	}
	return headers
}

// whiteoutOf returns the entry that hides name.
func whiteoutOf(name string) *tar.Header {
	return emptyFile(path.Join(path.Dir(name), archive.WhiteoutPrefix+path.Base(name)))
}

func emptyFile(name string) *tar.Header { return &tar.Header{Typeflag: tar.TypeReg, Name: name} }
