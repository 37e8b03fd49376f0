package layers

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxDepth   = 10_000
	maxEntries = 5_000_000
)

// node is an entry of a tree.
type node struct {
	name string
	identity
	// redirect is where a renamed folder is in the layers beneath: a name in the same folder, or a path from the top.
	redirect string
	children []*node // by name

	tree     *tree
	parent   *node
	depth    int
	bytes    int64
	isLinked bool // it is a file with several names
}

// identity is equal at two times only if the entry has not changed between them.
type identity struct {
	Inode     uint64
	ChangedAt int64 // in nanoseconds
	Type      uint32
	Opaque    bool // a folder that hides the one beneath
}

func (n *node) isDir() bool { return n.Type == unix.S_IFDIR }

// isWhiteout says that it hides the entry beneath. A tree has no other devices.
func (n *node) isWhiteout() bool { return n.Type == unix.S_IFCHR }

// child returns nil if there is none.
func (n *node) child(name string) *node {
	byName := func(child *node, name string) int { return strings.Compare(child.name, name) }
	if i, found := slices.BinarySearchFunc(n.children, name, byName); found {
		return n.children[i]
	}
	return nil
}

// tree is the listing of a folder, with the way back to its files.
type tree struct {
	*cursor
	root    *node
	at      *node // the folder that the cursor is in
	plain   bool
	marks   marks
	entries int
	newest  int64 // the latest ChangedAt
}

func scan(folder *os.File, plain bool, marks marks) (*tree, error) {
	place, err := newCursor(folder)
	if err != nil {
		return nil, err
	}
	t := &tree{cursor: place, plain: plain, marks: marks}
	t.root, err = t.describe(".")
	if err == nil {
		err = t.list(t.root)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	t.at = t.root
	return t, nil
}

// describe returns nil for what a layer cannot hold.
func (t *tree) describe(name string) (*node, error) {
	var stat unix.Stat_t
	if err := unix.Fstatat(t.fd(), name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	n := &node{name: name, tree: t, bytes: stat.Blocks * 512}
	n.identity = identity{Inode: stat.Ino, ChangedAt: stat.Ctim.Nano(), Type: stat.Mode & unix.S_IFMT}
	isDevice := n.Type == unix.S_IFCHR || n.Type == unix.S_IFBLK
	if isDevice && (t.plain || stat.Rdev != 0 || !n.isWhiteout()) {
		return nil, nil
	}
	n.isLinked = stat.Nlink > 1 && !n.isDir() && !n.isWhiteout()
	t.newest = max(t.newest, n.ChangedAt)
	return n, nil
}

// list reads all that is beneath the folder that the cursor is in.
func (t *tree) list(dir *node) error {
	if dir.depth > maxDepth {
		return fmt.Errorf("its folders are nested more than %d deep; remove those first", maxDepth)
	}
	if err := t.readMarks(dir); err != nil {
		return err
	}
	names, err := t.dir.Readdirnames(0)
	if err != nil {
		return err
	}
	t.entries += len(names)
	if t.entries > maxEntries {
		return fmt.Errorf("it has more than %d files and folders; remove some first", maxEntries)
	}
	slices.Sort(names)
	for _, name := range names {
		if err := t.addChild(dir, name); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) addChild(dir *node, name string) error {
	child, err := t.describe(name)
	if child == nil {
		return err
	}
	child.parent = dir
	child.depth = dir.depth + 1
	dir.children = append(dir.children, child)
	if !child.isDir() {
		return nil
	}
	if err := t.down(name); err != nil {
		return err
	}
	if err := t.list(child); err != nil {
		return err
	}
	return t.up()
}

func (t *tree) readMarks(dir *node) error {
	if t.plain || dir.parent == nil {
		return nil
	}
	opaque, opaqueErr := readAttribute(t.path("."), t.marks.opaque())
	redirect, redirectErr := readAttribute(t.path("."), t.marks.redirect())
	dir.Opaque = string(opaque) == "y"
	if !dir.Opaque {
		dir.redirect = string(redirect)
	}
	return errors.Join(opaqueErr, redirectErr)
}

// goTo moves the cursor to a folder of the tree.
func (t *tree) goTo(dir *node) error {
	if t.at == dir {
		return nil
	}
	if t.at.depth >= dir.depth {
		t.at = t.at.parent
		if err := t.up(); err != nil {
			return err
		}
		return t.goTo(dir)
	}
	if err := t.goTo(dir.parent); err != nil {
		return err
	}
	t.at = dir
	return t.down(dir.name)
}

// timeToNextTick is how long the tree must stay still, so that its next change gets a later time than its last.
func (t *tree) timeToNextTick() time.Duration {
	tick := 10 * time.Millisecond // the kernel's longest
	if t.newest%int64(time.Second) == 0 {
		tick += time.Second // the file system keeps whole seconds
	}
	return min(time.Until(time.Unix(0, t.newest).Add(tick)), tick)
}
