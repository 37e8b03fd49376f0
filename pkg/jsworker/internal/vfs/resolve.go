package vfs

import (
	"slices"
	"strings"
)

// step is one entry on the way down from the root.
type step struct {
	name string
	node *node
}

// place is where a path leads.
type place struct {
	path  string // as the caller gave it, for errors
	steps []step // from the root; only the last node can be nil
	// beyond holds the names that are left when the walk ends early, at a missing entry or at one that is no folder.
	beyond []string
}

func (p place) node() *node  { return p.steps[len(p.steps)-1].node }
func (p place) name() string { return p.steps[len(p.steps)-1].name }
func (p place) dir() *node   { return p.steps[max(len(p.steps)-2, 0)].node }

// resolve walks a path as far as it goes. With follow, a link in the last position is followed too.
// The nodes on the way are fs's own, and so may be changed.
func (fs *FS) resolve(name string, follow bool) (place, error) {
	if fs.root.owner != fs.owner {
		fs.root = fs.copyOf(fs.root)
	}
	p := place{path: name, steps: []step{{"", fs.root}}}
	if err := checkPath(name); err != nil {
		return p, err
	}
	todo := split(Clean(name))
	hops := 0
	for len(todo) > 0 {
		next := todo[0]
		dir := p.node()
		if len(next) > MaxNameBytes {
			return p, errLongName.at(name)
		}
		if dir == nil || dir.kind != KindDir {
			p.beyond = todo
			break
		}
		todo = todo[1:]
		switch child := dir.children.get(next); {
		case next == ".":
		case next == "..": // only from a link's target
			p.steps = p.steps[:max(len(p.steps)-1, 1)]
		case child != nil && child.kind == KindSymlink && (follow || len(todo) > 0):
			hops++
			if hops > maxLinkHops {
				return p, errLoop.at(name)
			}
			if child.data[0] == '/' || child.data[0] == '\\' {
				p.steps = p.steps[:1]
			}
			todo = append(split(string(child.data)), todo...)
		default:
			if child != nil && child.owner != fs.owner {
				child = fs.copyOf(child)
				dir.children.set(strings.Clone(next), child)
			}
			p.steps = append(p.steps, step{next, child})
		}
	}
	last := p.node()
	if last != nil && last.kind == KindFile && p.beyond == nil && strings.HasSuffix(name, "/") {
		p.beyond = []string{"."}
	}
	return p, nil
}

func checkPath(name string) error {
	if len(name) > MaxPathBytes {
		return errLongName.at(name)
	}
	if strings.ContainsRune(name, 0) {
		return errNullByte.at(name)
	}
	return nil
}

// present fails unless the path names an entry.
func (p place) present() error {
	if p.node() == nil {
		return errNotFound.at(p.path)
	}
	if len(p.beyond) > 0 {
		return errNotDir.at(p.path)
	}
	return nil
}

// writable fails unless the path is on the writable mount, whether or not it exists.
func (p place) writable() error {
	on := p.dir().mount
	if p.node() != nil {
		on = p.node().mount
	}
	switch on {
	case mountWritable:
		return nil
	case mountBundle:
		return errReadOnly.at(p.path)
	default:
		return errOutside.at(p.path)
	}
}

// creatable fails unless an entry could be put at the path.
func (p place) creatable() error {
	err := p.writable()
	if err != nil || len(p.beyond) == 0 {
		return err
	}
	if p.node() == nil {
		return errNoParent.at(p.path)
	}
	return errNotDir.at(p.path)
}

func (p place) isMountPoint() bool {
	return p.node() != nil && (len(p.steps) == 1 || p.dir().mount != p.node().mount)
}

// passesThrough reports whether n is one of the folders above the path's last entry.
func (p place) passesThrough(n *node) bool {
	return slices.ContainsFunc(p.steps[:len(p.steps)-1], func(s step) bool { return s.node == n })
}

func (p place) realPath() string {
	names := make([]string, 0, len(p.steps))
	for _, s := range p.steps[1:] {
		names = append(names, s.name)
	}
	return "/" + strings.Join(names, "/")
}

// find resolves a path that must exist.
func (fs *FS) find(name string, follow bool) (place, error) {
	p, err := fs.resolve(name, follow)
	if err == nil {
		err = p.present()
	}
	return p, err
}

// findWritable resolves a path that must exist and is about to change. The mount is judged first.
func (fs *FS) findWritable(name string, follow bool) (place, error) {
	p, err := fs.resolve(name, follow)
	if err == nil {
		err = p.writable()
	}
	if err == nil {
		err = p.present()
	}
	return p, err
}
