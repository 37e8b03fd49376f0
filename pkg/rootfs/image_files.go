package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"golang.org/x/sys/unix"
)

// This file keeps in sight what an image has where the root gets a file, a folder or a mount of its own.

// imageFolder returns the folder of the image that name leads to, as a path with no link in it.
// It returns "" if that is no folder, or is the root itself.
func (p *Plan) imageFolder(name string) string {
	if p.imageRoot == "" || p.Config.Image.Digest == Host {
		return ""
	}
	root, err := os.OpenFile(p.imageRoot, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return ""
	}
	defer root.Close()
	folder, err := confined.Root{Dir: root}.Locate(name + "/.")
	if err != nil {
		return ""
	}
	defer folder.Close()
	rootPath, rootErr := os.Readlink(confined.FDPath(root))
	path, err := os.Readlink(confined.FDPath(folder))
	beneath, isBeneath := strings.CutPrefix(path, rootPath+"/")
	if err != nil || rootErr != nil || !isBeneath {
		return ""
	}
	return beneath
}

// placeFor returns where additions to a folder go. A folder of that name would hide a link of the image,
// so they go where the link leads, unless the sandbox has put something of its own in the link's place.
func (p *Plan) placeFor(name string) string {
	folder := p.imageFolder(name)
	if folder == "" || p.hasReplaced(name) {
		return name
	}
	return folder
}

// keepAttributes gives a folder of top, and those above it, the modes and owners that they have in the image.
func (p *Plan) keepAttributes(top *tree, folder string) {
	if top.err != nil || p.imageFolder(folder) != folder {
		return
	}
	for ; folder != "." && top.err == nil; folder = filepath.Dir(folder) {
		top.err = copyAttributes(filepath.Join(p.imageRoot, folder), filepath.Join(top.root, folder))
	}
}

// copyAttributes copies the owner and the mode, less the set-id bits of a file. It follows no link at the end.
func copyAttributes(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	owner := ownerOf(info)
	if err := os.Lchown(to, owner.UID, owner.GID); err != nil {
		return err
	}
	switch {
	case info.IsDir():
		return os.Chmod(to, info.Mode())
	case info.Mode().IsRegular():
		return os.Chmod(to, info.Mode().Perm())
	}
	return nil
}

// maxTmpEntries bounds the mounts that an image can ask for.
const maxTmpEntries = 1000

// showImagesTmp puts what the image has in /tmp, read-only like the rest of it, into the tmpfs that covers it.
// covered is the folder beneath that tmpfs.
func (p *Plan) showImagesTmp(covered *os.File) error {
	folder := p.imageFolder("tmp")
	if folder == "" {
		return nil
	}
	entries, err := os.ReadDir(filepath.Join(p.imageRoot, folder))
	if err != nil {
		return err
	}
	if len(entries) > maxTmpEntries {
		return errorOf(ErrInvalid, "the image has more than %d entries in /tmp; leave out --read-only", maxTmpEntries)
	}
	for _, entry := range entries {
		if err := p.showInTmp(covered, entry.Name()); err != nil {
			return fmt.Errorf("show the image's /tmp/%.100q: %w", entry.Name(), err)
		}
	}
	return nil
}

// showInTmp works on a handle, since the image's /tmp may lead to a folder that a running sandbox can change.
func (p *Plan) showInTmp(covered *os.File, name string) error {
	entry, err := confined.OpenAt(int(covered.Fd()), name, unix.O_PATH|unix.O_NOFOLLOW, unix.RESOLVE_NO_SYMLINKS)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the sandbox removed it while its root was writable
	}
	if err != nil {
		return err
	}
	defer entry.Close()
	info, err := entry.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() || info.Mode().IsRegular() {
		return p.bind(Mount{Source: confined.FDPath(entry), Target: "/tmp/" + name, ReadOnly: true})
	}
	if info.Mode()&fs.ModeSymlink == 0 {
		return nil
	}
	target, err := os.Readlink(confined.FDPath(covered) + "/" + name)
	if err != nil {
		return err
	}
	tmp, err := p.locate("/tmp")
	if err != nil {
		return err
	}
	defer tmp.Close()
	links := &tree{root: confined.FDPath(tmp), owner: p.localOwner()}
	links.symlink(name, target)
	return links.err
}
