package vfs

import (
	"slices"
	"strings"
	"time"
)

const (
	defaultDirPerm  = 0o755
	defaultFilePerm = 0o644
)

func (fs *FS) roomForEntries(name string, count int) error {
	if fs.entries+count > MaxEntries {
		return noSpace("entry limit", MaxEntries, "files, folders and links").at(name)
	}
	return nil
}

func (fs *FS) roomForBytes(name string, count int64) error {
	if count > fs.quota.TotalBytes-fs.bytes {
		return noSpace("total quota", fs.quota.TotalBytes, "bytes").at(name)
	}
	return nil
}

// attach puts a new entry in a folder, once its caller has checked that there is room.
func (fs *FS) attach(dir *node, name string, kind Kind, perm uint32) *node {
	child := fs.newNode(kind, mountWritable, perm)
	dir.children.set(strings.Clone(name), child) // or the name would keep its whole path in memory
	dir.touch()
	fs.entries++
	return child
}

func (fs *FS) detach(p place) {
	dir := p.dir()
	dir.children.set(p.name(), nil)
	dir.touch()
	fs.release(p.node())
}

// release gives back what a removed subtree used. An open file goes on counting until it is closed.
func (fs *FS) release(n *node) {
	if n.aliases > 0 {
		n.aliases--
		fs.entries--
		return
	}
	for _, child := range n.children.all() {
		fs.release(child)
	}
	if n.owner == fs.owner {
		n.children = nil
		n.unlinked = true
	}
	if n.opens == 0 {
		fs.bytes -= int64(len(n.data))
		fs.entries--
	}
}

// vacant resolves a path at which one new entry is about to be made.
func (fs *FS) vacant(name string) (place, error) {
	p, err := fs.resolve(name, false)
	if err != nil {
		return p, err
	}
	if err := p.creatable(); err != nil {
		return p, err
	}
	if p.node() != nil {
		return p, errExists.at(name)
	}
	return p, fs.roomForEntries(name, 1)
}

// Mkdir makes a folder.
func (fs *FS) Mkdir(name string) error {
	p, err := fs.vacant(name)
	if err == nil {
		fs.attach(p.dir(), p.name(), KindDir, defaultDirPerm)
	}
	return err
}

// MkdirAll makes a folder and those above it, all or none. A folder that exists is no error.
func (fs *FS) MkdirAll(name string) error {
	_, err := fs.MkdirAllFirst(name)
	return err
}

// MkdirAllFirst is MkdirAll that returns the first folder it made, or "".
func (fs *FS) MkdirAllFirst(name string) (string, error) {
	p, err := fs.resolve(name, true)
	if err != nil || p.present() == nil && p.node().kind == KindDir {
		return "", err
	}
	if err := p.writable(); err != nil {
		return "", err
	}
	missing := append([]string{p.name()}, p.beyond...)
	switch {
	case p.node() != nil && len(p.beyond) > 0:
		return "", errNotDir.at(name)
	case p.node() != nil:
		return "", errExists.at(name)
	case slices.Contains(missing, "..") || slices.Contains(missing, "."): // from a dangling link
		return "", errNotFound.at(name)
	case slices.ContainsFunc(missing, func(name string) bool { return len(name) > MaxNameBytes }):
		return "", errLongName.at(name)
	}
	if err := fs.roomForEntries(name, len(missing)); err != nil {
		return "", err
	}
	dir := p.dir()
	for _, child := range missing {
		dir = fs.attach(dir, child, KindDir, defaultDirPerm)
	}
	return p.realPath(), nil
}

// Symlink makes a link. Its target need not exist, and counts toward the total quota.
func (fs *FS) Symlink(target, name string) error {
	if err := checkPath(target); err != nil {
		return err
	}
	p, err := fs.vacant(name)
	if err != nil {
		return err
	}
	if target == "" {
		return errNotFound.at(name)
	}
	if err := fs.roomForBytes(name, int64(len(target))); err != nil {
		return err
	}
	fs.attach(p.dir(), p.name(), KindSymlink, 0o777).data = []byte(target)
	fs.bytes += int64(len(target))
	return nil
}

// Link gives a file a further name, which counts as an entry. It is not for a tree that is
// cloned, where each name would get its own copy of the file.
func (fs *FS) Link(oldName, newName string) error {
	from, err := fs.find(oldName, false)
	if err != nil {
		return err
	}
	to, err := fs.vacant(newName)
	switch {
	case err != nil:
		return err
	case from.node().kind == KindDir:
		return errLinkToDir.at(oldName)
	case from.node().mount != mountWritable:
		return errCrossMount.at(oldName)
	}
	to.dir().children.set(strings.Clone(to.name()), from.node())
	to.dir().touch()
	from.node().aliases++
	from.node().changed = time.Now()
	fs.entries++
	return nil
}

// Unlink removes a file or a link.
func (fs *FS) Unlink(name string) error {
	p, err := fs.findWritable(name, false)
	if err != nil {
		return err
	}
	if p.node().kind == KindDir {
		return errIsDir.at(name)
	}
	fs.detach(p)
	return nil
}

// Rmdir removes an empty folder.
func (fs *FS) Rmdir(name string) error {
	p, err := fs.movable(name)
	switch {
	case err != nil:
		return err
	case p.node().kind != KindDir:
		return errNotDir.at(name)
	case p.node().children.len() > 0:
		return errNotEmpty.at(name)
	}
	fs.detach(p)
	return nil
}

// RemoveAll removes an entry and all beneath it. It follows no link, and the entry must exist.
func (fs *FS) RemoveAll(name string) error {
	p, err := fs.movable(name)
	if err == nil {
		fs.detach(p)
	}
	return err
}

func (fs *FS) movable(name string) (place, error) {
	p, err := fs.findWritable(name, false)
	if err == nil && p.isMountPoint() {
		err = errMountPoint.at(name)
	}
	return p, err
}

// Rename moves an entry, and replaces a file or an empty folder at its new path.
func (fs *FS) Rename(oldName, newName string) error {
	from, err := fs.movable(oldName)
	if err != nil {
		return err
	}
	to, err := fs.resolve(newName, false)
	if err != nil {
		return err
	}
	if err := to.creatable(); err != nil {
		return err
	}
	moved := from.node()
	replaced := to.node()
	switch {
	case moved == replaced:
		return nil
	case to.passesThrough(moved):
		return errIntoItself.at(oldName)
	case replaced == nil:
	case from.passesThrough(replaced):
		return errNotEmpty.at(newName)
	case replaced.kind == KindDir && moved.kind != KindDir:
		return errIsDir.at(newName)
	case replaced.kind != KindDir && moved.kind == KindDir:
		return errNotDir.at(newName)
	case replaced.children.len() > 0:
		return errNotEmpty.at(newName)
	}
	if replaced != nil {
		fs.detach(to)
	}
	from.dir().children.set(from.name(), nil)
	to.dir().children.set(strings.Clone(to.name()), moved)
	from.dir().touch()
	to.dir().touch()
	moved.changed = time.Now()
	return nil
}
