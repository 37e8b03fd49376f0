package workflow

import "github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/vfs"

// version is a state of the files. Trees share it until one of them writes.
type version struct {
	fs    *vfs.FS
	users int
}

// tree is the files as the workflow, or one attempt at a step, sees them.
type tree struct {
	base    *version // what it was forked from; nil for the workflow's own
	current *version
}

// treeTable is the trees of one isolate, by number. The workflow's own is 0.
type treeTable struct {
	trees map[int]*tree
	last  int
}

func newTreeTable(quota vfs.Quota) *treeTable {
	return &treeTable{trees: map[int]*tree{0: {current: &version{vfs.NewTree(quota), 1}}}}
}

func (table *treeTable) fork(parent *tree) int {
	parent.current.users += 2
	table.last++
	table.trees[table.last] = &tree{parent.current, parent.current}
	return table.last
}

func (table *treeTable) drop(number int) {
	if t := table.trees[number]; t.base != nil {
		t.base.users--
		t.current.users--
		delete(table.trees, number)
	}
}

func (t *tree) writable() *vfs.FS {
	if t.current.users > 1 {
		t.current.users--
		t.current = &version{t.current.fs.Clone(), 1}
	}
	return t.current.fs
}

func (t *tree) changes() []vfs.Change {
	if t.base == nil || t.base == t.current {
		return nil
	}
	return vfs.Diff(t.base.fs, t.current.fs)
}
