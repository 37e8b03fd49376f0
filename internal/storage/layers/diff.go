package layers

// item is an entry of a layer that is to be written.
type item struct {
	name     string
	source   *node // has its content and attributes; nil for a whiteout
	opaque   bool
	redirect string
	children []*item
}

// fileID tells the names of one file from those of another.
type fileID struct {
	tree  *tree
	inode uint64
}

func (n *node) fileID() fileID { return fileID{n.tree, n.Inode} }

// whole plans a copy of a node and all that is beneath it.
func whole(n *node) *item {
	if n.isWhiteout() {
		return &item{name: n.name}
	}
	planned := &item{name: n.name, source: n, opaque: n.Opaque, redirect: n.redirect}
	for _, child := range n.children {
		planned.children = append(planned.children, whole(child))
	}
	return planned
}

func (i *item) visit(do func(*item)) {
	do(i)
	for _, child := range i.children {
		child.visit(do)
	}
}

func (i *item) count() (entries int64) {
	i.visit(func(*item) { entries++ })
	return entries
}

func (i *item) bytes() (total int64) {
	const inodeBytes = 256
	counted := map[fileID]bool{}
	i.visit(func(entry *item) {
		total += inodeBytes
		if entry.source == nil || counted[entry.source.fileID()] {
			return
		}
		if entry.source.isLinked {
			counted[entry.source.fileID()] = true
		}
		total += entry.source.bytes
	})
	return total
}

// diff plans the layer that, laid on a copy of before, shows now. That is nil if they are the same.
// None is possible if a folder of the base was renamed between them, since its redirect would lead into the copy.
func diff(before, now *node) (changes *item, possible bool) {
	d := &differ{relinked: map[uint64]bool{}}
	changes = d.folder(before, now)
	if changes == nil {
		return nil, true
	}
	// The names of one file must be in one layer, so those that have not changed come along.
	possible = true
	changes.visit(func(entry *item) {
		possible = possible && entry.redirect == ""
		if entry.source != nil && entry.source.isLinked {
			d.relinked[entry.source.Inode] = true
		}
	})
	if len(d.relinked) > 0 {
		changes = d.folder(before, now)
	}
	return changes, possible
}

type differ struct {
	relinked map[uint64]bool // the inodes that count as changed
}

// folder compares two folders that lie on the same one of the base.
func (d *differ) folder(before, now *node) *item {
	planned := &item{name: now.name, source: now}
	for _, child := range now.children {
		if change := d.entry(before.child(child.name), child); change != nil {
			planned.children = append(planned.children, change)
		}
	}
	for _, old := range before.children {
		if now.child(old.name) == nil && !old.isWhiteout() {
			planned.children = append(planned.children, &item{name: old.name})
		}
	}
	if planned.children == nil && before.identity == now.identity {
		return nil
	}
	return planned
}

func (d *differ) entry(before, now *node) *item {
	switch {
	case before == nil:
		return whole(now)
	case before.isWhiteout() && now.isWhiteout():
		return nil
	case !now.isDir():
		if before.identity == now.identity && !d.relinked[now.Inode] {
			return nil
		}
		return whole(now)
	case before.isDir() && before.Opaque == now.Opaque && before.redirect == now.redirect:
		return d.folder(before, now)
	}
	replacement := whole(now)
	replacement.opaque = true
	return replacement
}
