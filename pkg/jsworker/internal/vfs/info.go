package vfs

import (
	"slices"
	"time"
)

// Info describes an entry.
type Info struct {
	Kind                              Kind
	Perm                              uint32
	Inode                             uint64
	Size                              int64
	Accessed, Modified, Changed, Born time.Time
	Links                             int
	UID, GID                          uint32
}

// Entry is a name in a folder.
type Entry struct {
	Name string
	Kind Kind
}

func (n *node) info() Info {
	links := 1 + n.aliases
	if n.unlinked {
		links = 0
	}
	return Info{
		n.kind, n.perm, n.inode, int64(len(n.data)), n.accessed, n.modified, n.changed, n.born, links, n.uid, n.gid,
	}
}

func (n *node) names() []string { return n.namesUnlike(&node{}) }

// Stat describes what a path leads to.
func (fs *FS) Stat(name string) (Info, error) { return fs.stat(name, true) }

// Lstat is Stat that describes a link itself.
func (fs *FS) Lstat(name string) (Info, error) { return fs.stat(name, false) }

func (fs *FS) stat(name string, follow bool) (Info, error) {
	p, err := fs.find(name, follow)
	if err != nil {
		return Info{}, err
	}
	return p.node().info(), nil
}

// Access checks that a path exists and, with write, that it can be written to.
func (fs *FS) Access(name string, write bool) error {
	p, err := fs.find(name, true)
	if err != nil || !write || p.node().kind == KindDevice {
		return err
	}
	return p.writable()
}

// Realpath returns the path that leads to the same entry through no link.
func (fs *FS) Realpath(name string) (string, error) {
	p, err := fs.find(name, true)
	if err != nil {
		return "", err
	}
	return p.realPath(), nil
}

// Readlink returns a link's target.
func (fs *FS) Readlink(name string) (string, error) {
	p, err := fs.find(name, false)
	if err != nil {
		return "", err
	}
	if p.node().kind != KindSymlink {
		return "", errNotLink.at(name)
	}
	return string(p.node().data), nil
}

func (fs *FS) findDir(name string) (place, error) {
	p, err := fs.find(name, true)
	if err == nil && p.node().kind != KindDir {
		err = errNotDir.at(name)
	}
	return p, err
}

// ReadDir lists a folder, sorted by name.
func (fs *FS) ReadDir(name string) ([]Entry, error) {
	p, err := fs.findDir(name)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, p.node().children.len())
	for _, child := range p.node().names() {
		entries = append(entries, Entry{child, p.node().children.get(child).kind})
	}
	return entries, nil
}

// Files returns the sorted paths, relative to a folder, of all the files beneath it.
func (fs *FS) Files(name string) ([]string, error) {
	p, err := fs.findDir(name)
	if err != nil {
		return nil, err
	}
	files := p.node().appendFiles([]string{}, "")
	slices.Sort(files)
	return files, nil
}

func (n *node) appendFiles(files []string, prefix string) []string {
	for name, child := range n.children.all() {
		switch child.kind {
		case KindFile:
			files = append(files, prefix+name)
		case KindDir:
			files = child.appendFiles(files, prefix+name+"/")
		default:
		}
	}
	return files
}

// Chmod sets an entry's permission bits.
func (fs *FS) Chmod(name string, perm uint32) error {
	p, err := fs.findWritable(name, true)
	if err == nil {
		p.node().chmod(perm)
	}
	return err
}

func (n *node) chmod(perm uint32) {
	n.perm = perm & 0o7777
	n.changed = time.Now()
}

// SameOwner leaves a user or a group as it is.
const SameOwner = ^uint32(0)

// Chown sets an entry's user and group. With follow, those of what a link leads to.
func (fs *FS) Chown(name string, follow bool, uid, gid uint32) error {
	p, err := fs.findWritable(name, follow)
	if err == nil {
		p.node().chown(uid, gid)
	}
	return err
}

func (n *node) chown(uid, gid uint32) {
	if uid != SameOwner {
		n.uid = uid
	}
	if gid != SameOwner {
		n.gid = gid
	}
	n.changed = time.Now()
}

// Chtimes sets an entry's times. With follow, those of what a link leads to.
func (fs *FS) Chtimes(name string, follow bool, accessed, modified time.Time) error {
	p, err := fs.findWritable(name, follow)
	if err == nil {
		p.node().chtimes(accessed, modified)
	}
	return err
}

func (n *node) chtimes(accessed, modified time.Time) {
	n.accessed = accessed
	n.modified = modified
	n.changed = time.Now()
}
