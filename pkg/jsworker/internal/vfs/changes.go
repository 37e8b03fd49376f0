package vfs

import (
	"path"
	"slices"
)

// The kinds of Change.
const (
	OpMkdir   = "mkdir"
	OpWrite   = "write"
	OpSymlink = "symlink" // Data is the target
	OpRemove  = "remove"  // with all that is beneath it
)

// Change is one difference between two trees. Workflow journals store it, so its JSON must not change.
type Change struct {
	Op   string `json:"op"`
	Path string `json:"path"`
	Data []byte `json:"data,omitempty"`
}

// Clone returns a copy that changes on its own. No file may be open. The two share all
// their nodes, and each copies those that its paths lead through.
func (fs *FS) Clone() *FS {
	clone := *fs
	fs.owner = new(owner)
	clone.owner = new(owner)
	return &clone
}

// owner marks the nodes that one FS alone holds. It has a size so that each has its own address.
type owner byte

// copyOf returns a node that fs may change, to take the place of one that it shares.
func (fs *FS) copyOf(shared *node) *node {
	copied := *shared
	copied.owner = fs.owner
	copied.shared = true
	copied.children = shared.children.clone()
	return &copied
}

// Diff returns what was done to after since it and before were clones, modes and
// times aside. What frees room comes first, so that applying it stays within the quotas.
func Diff(before, after *FS) []Change {
	var d difference
	d.compare("/", before.root, after.root)
	return append(d.freeing, d.taking...)
}

type difference struct{ freeing, taking []Change }

func (d *difference) compare(dir string, before, after *node) {
	for _, name := range before.namesUnlike(after) {
		kept := after.children.get(name)
		if kept == nil || kept.kind != before.children.get(name).kind {
			d.freeing = append(d.freeing, Change{Op: OpRemove, Path: path.Join(dir, name)})
		}
	}
	for _, name := range after.namesUnlike(before) {
		old := before.children.get(name)
		current := after.children.get(name)
		if old == nil || old.kind != current.kind {
			old = &node{}
		}
		if current.kind != KindDir && old.inode == current.inode && old.writes == current.writes {
			continue
		}
		d.record(path.Join(dir, name), old, current)
	}
}

// namesUnlike lists, in order, the entries of a folder that it does not share with another.
func (n *node) namesUnlike(other *node) (names []string) {
	for name := range n.children.unlike(other.children) {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

func (d *difference) record(name string, old, current *node) {
	if current.kind == KindDir {
		if old.kind != KindDir {
			d.taking = append(d.taking, Change{Op: OpMkdir, Path: name})
		}
		d.compare(name, old, current)
		return
	}
	current.shared = true
	change := Change{Op: OpWrite, Path: name, Data: current.data}
	if current.kind == KindSymlink {
		change.Op = OpSymlink
	}
	if len(current.data) < len(old.data) {
		d.freeing = append(d.freeing, change)
	} else {
		d.taking = append(d.taking, change)
	}
}

// Apply makes all the changes or none. It makes missing folders and passes over
// what is already removed, so that changes from several clones merge. No file may be open.
func (fs *FS) Apply(changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	draft := fs.Clone()
	if err := draft.Redo(changes); err != nil {
		return err
	}
	*fs = *draft
	return nil
}

// Redo is Apply without the copy of each folder that it changes. An error leaves some of them made.
func (fs *FS) Redo(changes []Change) error {
	for _, change := range changes {
		if err := fs.apply(change); err != nil {
			return err
		}
	}
	return nil
}

func (fs *FS) apply(change Change) error {
	switch change.Op {
	case OpMkdir:
		return fs.MkdirAll(change.Path)
	case OpRemove:
		return fs.removeIfPresent(change.Path)
	case OpWrite, OpSymlink:
		if err := fs.MkdirAll(path.Dir(Clean(change.Path))); err != nil {
			return err
		}
		if change.Op == OpWrite {
			return fs.WriteFile(change.Path, change.Data)
		}
		if err := fs.removeIfPresent(change.Path); err != nil {
			return err
		}
		return fs.Symlink(string(change.Data), change.Path)
	default:
		return errBadChange.at(change.Path)
	}
}

func (fs *FS) removeIfPresent(name string) error {
	err := fs.RemoveAll(name)
	code := Code(err)
	if code == errNotFound.code || code == errNotDir.code {
		return nil
	}
	return err
}
