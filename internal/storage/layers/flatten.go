package layers

import (
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Entry is a file of any kind, apart from the layer that holds it.
type Entry struct {
	Path     string // from the top, which is "."
	Mode     uint32 // as stat gives it; 0 if the entry only hides the one beneath
	UID, GID int
	ModTime  time.Time
	Size     int64
	Target   string // of a symbolic link
	SameAs   string // the earlier path of a file with several
	// Opaque says that a folder hides the one beneath, and Redirect that it lies on another than its name says.
	Opaque   bool
	Redirect string
	// Attributes are the extended ones that mean the same on every host.
	Attributes map[string]string
}

// isPortable leaves out attributes that hold a host's ids or rights, and the marks of overlayfs.
func isPortable(attribute string) bool {
	return strings.HasPrefix(attribute, "user.") && !strings.HasPrefix(attribute, string(marksFor(true)))
}

// Stack is the folders of some layers, top first.
type Stack struct {
	Folders []string
	// Complete says that nothing is beneath them, so that there is nothing to hide.
	Complete bool
	// Beneath are the folders of the layers beneath, if they are known. A renamed folder is then listed
	// with all that it shows, in place of a redirect.
	Beneath  []string
	Rootless bool
}

// Flat is a Stack as one layer. It serves one Walk at a time.
type Flat struct {
	all      merger
	plan     *item
	complete bool
	resolves bool
}

// Flatten reads the listings of the layers. Close the result.
func (s Stack) Flatten() (*Flat, error) {
	flat := &Flat{complete: s.Complete, resolves: len(s.Beneath) > 0}
	for _, name := range slices.Concat(s.Folders, s.Beneath) {
		listing, err := scanPath(name, marksFor(s.Rootless))
		if err != nil {
			flat.Close()
			return nil, err
		}
		flat.all = append(flat.all, listing)
	}
	run := flat.all[:len(s.Folders)]
	flat.plan = run.plan(".", run.top())
	return flat, nil
}

func scanPath(name string, marks marks) (*tree, error) {
	folder, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return scan(folder, false, marks)
}

// Close lets go of the layers.
func (f *Flat) Close() {
	for _, listing := range f.all {
		listing.close()
	}
}

// Visitor is given an entry and, for a plain file, the way to open it during the call.
type Visitor func(entry Entry, open func() (*os.File, error)) error

// Walk visits each folder and then what it holds, by name. It leaves out sockets.
func (f *Flat) Walk(visit Visitor) error {
	w := walk{Flat: f, visit: visit, firstPaths: map[fileID]string{}}
	return w.folder(".", f.plan, f.all.top(), f.complete)
}

type walk struct {
	*Flat
	visit      Visitor
	firstPaths map[fileID]string
}

// folder visits a folder, which all the layers together show as shown. A complete one lies on nothing.
func (w walk) folder(at string, folder *item, shown view, complete bool) error {
	entry, err := folder.source.entry(at)
	if err != nil {
		return err
	}
	switch {
	case complete:
	case folder.redirect != "" && w.resolves:
		folder = w.all.plan(folder.name, shown)
		entry.Opaque = true
		complete = true
	default:
		entry.Opaque = folder.opaque
		entry.Redirect = folder.redirect
	}
	if err := w.visit(entry, nil); err != nil {
		return err
	}
	for _, child := range folder.children {
		if err := w.child(path.Join(at, child.name), child, shown, complete); err != nil {
			return err
		}
	}
	return nil
}

func (w walk) child(at string, child *item, parent view, complete bool) error {
	file := child.source
	switch {
	case file == nil && !complete:
		return w.visit(Entry{Path: at}, nil)
	case file == nil || file.Type == unix.S_IFSOCK:
		return nil
	case file.isDir():
		_, shown := w.all.lookUp(parent, child.name)
		return w.folder(at, child, shown, complete)
	}
	entry, err := file.entry(at)
	if err != nil {
		return err
	}
	entry.SameAs = w.firstPaths[file.fileID()]
	if file.isLinked && entry.SameAs == "" {
		w.firstPaths[file.fileID()] = at
	}
	return w.visit(entry, func() (*os.File, error) { return file.tree.open(file.name, unix.O_RDONLY) })
}

// entry describes a node, and leaves the cursor of its tree where it can be opened.
func (n *node) entry(at string) (entry Entry, err error) {
	folder, name := n.parent, n.name
	if n.isDir() {
		folder, name = n, "."
	}
	if err := n.tree.goTo(folder); err != nil {
		return entry, err
	}
	source := n.tree.path(name)
	var stat unix.Stat_t
	if err := unix.Lstat(source, &stat); err != nil {
		return entry, os.NewSyscallError("lstat", err)
	}
	entry = Entry{
		Path: at, Mode: stat.Mode, UID: int(stat.Uid), GID: int(stat.Gid), ModTime: time.Unix(stat.Mtim.Unix()),
	}
	switch n.Type {
	case unix.S_IFLNK:
		entry.Target, err = os.Readlink(source)
		return entry, err
	case unix.S_IFREG:
		entry.Size = stat.Size
	}
	entry.Attributes, err = portableAttributes(source)
	return entry, err
}

func portableAttributes(path string) (map[string]string, error) {
	names, err := readSized(func(into []byte) (int, error) { return unix.Llistxattr(path, into) })
	if err != nil {
		return nil, os.NewSyscallError("llistxattr", err)
	}
	attributes := map[string]string{}
	for name := range strings.SplitSeq(string(names), "\x00") {
		if !isPortable(name) {
			continue
		}
		value, err := readAttribute(path, name)
		if err != nil {
			return nil, os.NewSyscallError("lgetxattr", err)
		}
		attributes[name] = string(value)
	}
	return attributes, nil
}
