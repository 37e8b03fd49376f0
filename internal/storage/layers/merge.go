package layers

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// MaxStack is the most layers that show one part. Each slows a start and a look for a missing file.
const MaxStack = 16

// shorten returns a stack that shows the same, and is within MaxStack.
func (j Job) shorten(ctx context.Context, stack []Layer) ([]Layer, error) {
	if len(stack) <= MaxStack {
		return stack, nil
	}
	first, end := cheapestRun(stack)
	var run merger
	for _, layer := range stack[first:end] {
		listing, err := j.scanLayer(layer)
		if err != nil {
			return nil, err
		}
		defer listing.close()
		run = append(run, listing)
	}
	merged, err := j.write(ctx, run.plan(".", run.top()))
	return slices.Concat(stack[:first], []Layer{merged}, stack[end:]), err
}

// cheapestRun finds the neighbours whose merging copies the fewest bytes for each layer that it saves.
// So a large layer stays as it is while small ones come and go above it.
func cheapestRun(stack []Layer) (first, end int) {
	lowest := math.Inf(1)
	for from := range stack {
		bytes := stack[from].Bytes
		for to := from + 1; to < len(stack); to++ {
			bytes += stack[to].Bytes
			if cost := float64(bytes) / float64(to-from); cost < lowest {
				lowest = cost
				first, end = from, to+1
			}
		}
	}
	return first, end
}

func (j Job) scanLayer(layer Layer) (*tree, error) {
	folder, err := os.Open(filepath.Join(j.Drafts, layer.ID, Files))
	if errors.Is(err, fs.ErrNotExist) {
		folder, err = os.Open(filepath.Join(j.Stored, layer.ID, Files))
	}
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return scan(folder, false, marksFor(j.Rootless))
}

// merger is a run of layers, top first. It finds names in them as overlayfs does.
type merger []*tree

// view is a folder as the run shows it.
type view struct {
	folders []*node // that make it up, top first
	beneath *place  // the folder of the layers beneath the run that shows through, or nil if none does
}

// place is a path. The top has no parent.
type place struct {
	parent *place
	name   string
}

func (p *place) String() string {
	if p.parent == nil {
		return ""
	}
	return p.parent.String() + "/" + p.name
}

func (m merger) top() view {
	top := view{beneath: &place{}}
	for _, layer := range m {
		top.folders = append(top.folders, layer.root)
	}
	return top
}

// lookUp returns the topmost entry of a name, if any, and what it shows if it is a folder.
func (m merger) lookUp(in view, name string) (topmost *node, shown view) {
	for _, folder := range in.folders {
		found := folder.child(name)
		if found == nil {
			continue
		}
		if topmost == nil {
			topmost = found
		}
		if !found.isDir() {
			return topmost, shown
		}
		shown.folders = append(shown.folders, found)
		switch {
		case found.Opaque:
			return topmost, shown
		case strings.HasPrefix(found.redirect, "/"):
			rest := m[slices.Index(m, found.tree)+1:].follow(found.redirect)
			return topmost, view{folders: append(shown.folders, rest.folders...), beneath: rest.beneath}
		case found.redirect != "":
			name = found.redirect
		}
	}
	if in.beneath != nil {
		shown.beneath = &place{parent: in.beneath, name: name}
	}
	return topmost, shown
}

func (m merger) follow(path string) view {
	at := m.top()
	for name := range strings.SplitSeq(path[1:], "/") {
		_, at = m.lookUp(at, name)
	}
	return at
}

// plan makes one folder of all that a view shows.
func (m merger) plan(name string, folder view) *item {
	var names []string
	for _, part := range folder.folders {
		for _, child := range part.children {
			names = append(names, child.name)
		}
	}
	slices.Sort(names)
	planned := &item{name: name, source: folder.folders[0]}
	for _, name := range slices.Compact(names) {
		topmost, shown := m.lookUp(folder, name)
		switch {
		case topmost.isDir():
			child := m.plan(name, shown)
			child.leadTo(shown.beneath, folder.beneath)
			planned.children = append(planned.children, child)
		case !topmost.isWhiteout() || folder.beneath != nil:
			planned.children = append(planned.children, whole(topmost))
		}
	}
	return planned
}

// leadTo marks a folder so that it lies on wanted, given what its parent lies on.
func (i *item) leadTo(wanted, ofParent *place) {
	switch {
	case wanted == nil:
		i.opaque = ofParent != nil
	case wanted.parent != ofParent:
		i.redirect = wanted.String()
	case wanted.name != i.name:
		i.redirect = wanted.name
	}
}
