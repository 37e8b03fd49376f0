// Package vfs is the in-memory file system of functions and workflows. It never
// touches the host's.
//
// A path is taken from the root, a backslash counts as a slash, and ".." is
// folded before any link is followed, so it stops at the root. Modes are kept
// but not enforced. An FS is not safe for concurrent use.
package vfs

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// The limits that no setting changes.
const (
	MaxEntries   = 10_000 // writable files, folders and links
	MaxNameBytes = 255
	MaxPathBytes = 4095
	maxLinkHops  = 40
)

// Quota bounds what can be written. Zero allows no bytes.
type Quota struct {
	TotalBytes int64 // of all files and link targets
	FileBytes  int64
}

// Kind is an entry's type, as the S_IFMT bits of its mode.
type Kind uint32

// The kinds.
const (
	KindDevice  Kind = 0o020000
	KindDir     Kind = 0o040000
	KindFile    Kind = 0o100000
	KindSymlink Kind = 0o120000
)

// mount says what happens to a write.
type mount uint8

const (
	mountNone mount = iota
	mountBundle
	mountWritable
)

type node struct {
	kind     Kind
	mount    mount
	perm     uint32
	inode    uint64
	owner    *owner // if it is not the FS's, a clone has the node too, and it must not change
	children *children
	data     []byte // a file's content or a link's target
	shared   bool   // data is also a clone's, so it is copied before it changes
	writes   uint64 // tells Diff that a file was written, even with the same bytes
	opens    int
	aliases  int // its names beyond the first
	uid, gid uint32
	unlinked bool

	accessed, modified, changed, born time.Time
}

// FS is a tree of files.
type FS struct {
	root      *node
	owner     *owner
	quota     Quota
	bytes     int64
	entries   int
	lastInode uint64
}

// New returns a function's file system: bundle's files, which it neither copies
// nor changes, beneath a read-only /bundle; a writable /tmp; and /dev/null.
func New(bundle map[string][]byte, quota Quota) *FS {
	fs := &FS{quota: quota}
	fs.root = fs.newNode(KindDir, mountNone, 0o555)
	dev := fs.newNode(KindDir, mountNone, 0o555)
	files := fs.newNode(KindDir, mountBundle, 0o555)
	dev.children.set("null", fs.newNode(KindDevice, mountNone, 0o666))
	fs.root.children.set("bundle", files)
	fs.root.children.set("dev", dev)
	fs.root.children.set("tmp", fs.newNode(KindDir, mountWritable, 0o777))
	for _, name := range slices.Sorted(maps.Keys(bundle)) {
		fs.addBundled(files, split(Clean(name)), bundle[name])
	}
	return fs
}

// NewTree returns a workflow's file system: an empty tree, writable from its root.
func NewTree(quota Quota) *FS {
	fs := &FS{quota: quota}
	fs.root = fs.newNode(KindDir, mountWritable, 0o777)
	return fs
}

func (fs *FS) addBundled(dir *node, names []string, data []byte) {
	for i, name := range names {
		if i == len(names)-1 {
			file := fs.newNode(KindFile, mountBundle, 0o444)
			file.data = data
			dir.children.set(name, file)
			return
		}
		child := dir.children.get(name)
		if child == nil || child.kind != KindDir {
			dir.children.set(name, fs.newNode(KindDir, mountBundle, 0o555))
		}
		dir = dir.children.get(name)
	}
}

func (fs *FS) newNode(kind Kind, on mount, perm uint32) *node {
	fs.lastInode++
	now := time.Now()
	n := &node{
		kind:     kind,
		mount:    on,
		perm:     perm,
		inode:    fs.lastInode,
		owner:    fs.owner,
		accessed: now,
		modified: now,
		changed:  now,
		born:     now,
	}
	if kind == KindDir {
		n.children = &children{}
	}
	return n
}

func (n *node) touch() {
	n.modified = time.Now()
	n.changed = n.modified
}

// Usage returns what counts toward the total quota and MaxEntries.
func (fs *FS) Usage() (bytes int64, entries int) { return fs.bytes, fs.entries }

// Quota returns what bounds the writes.
func (fs *FS) Quota() Quota { return fs.quota }

// Clean returns the absolute form of a path, with no "." or ".." in it.
func Clean(name string) string { return path.Clean("/" + strings.ReplaceAll(name, `\`, "/")) }

func split(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' })
}
