package confined

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Entry describes a file. Link is the target of a symbolic link.
type Entry struct {
	fs.FileInfo
	Link string
}

// Open opens a plain file to read.
func (r Root) Open(name string) (file *os.File, err error) {
	err = r.act(func() error {
		handle, err := r.Locate(name)
		if err != nil {
			return err
		}
		defer handle.Close()
		file, err = openPlain(handle, unix.O_RDONLY)
		return err
	})
	return file, err
}

// Mkdir makes a folder and those above it, unless it exists.
func (r Root) Mkdir(name string) error {
	handle, err := r.Ensure(name+"/", true)
	if err == nil {
		handle.Close()
	}
	return err
}

// Stat describes name, and not what it leads to if it is a link.
func (r Root) Stat(name string) (entry Entry, err error) {
	err = r.act(func() error {
		entry, err = describe(r.Dir, name, inRoot)
		return err
	})
	return entry, err
}

func describe(dir *os.File, name string, resolve uint64) (entry Entry, err error) {
	handle, err := OpenAt(int(dir.Fd()), name, unix.O_PATH|unix.O_NOFOLLOW, resolve)
	if err != nil {
		return entry, err
	}
	defer handle.Close()
	entry.FileInfo, err = handle.Stat()
	if err != nil || entry.Mode()&fs.ModeSymlink == 0 {
		return entry, err
	}
	if _, special := inspect(handle); special == nil { // a link in /proc would be read for this process
		entry.Link, err = readLink(handle)
	}
	return entry, err
}

// ReadDir describes what a folder holds, in order of name.
func (r Root) ReadDir(name string, limit int) (entries []Entry, err error) {
	err = r.VisitDir(name, limit, 0, func(entry Entry) bool {
		entries = append(entries, entry)
		return true
	})
	return entries, err
}

// ErrTooLarge means that a file, a folder or a tree is past a limit.
var ErrTooLarge = errors.New("too large")

func listNames(handle *os.File, limit int) (names []string, err error) {
	dir, err := reopen(handle, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for len(names) <= limit {
		batch, err := dir.Readdirnames(4096)
		names = append(names, batch...)
		if errors.Is(err, io.EOF) {
			slices.Sort(names)
			return names, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s is %w: it holds more than %d entries; use a command such as find or tar",
		handle.Name(), ErrTooLarge, limit)
}

// Remove removes a file, a link or an empty folder, or with recursive, a whole tree.
func (r Root) Remove(ctx context.Context, name string, recursive bool) error {
	above, base := split(name)
	if base == "" || base == "." || base == ".." {
		return &fs.PathError{Op: "remove", Path: name, Err: fs.ErrInvalid}
	}
	return r.act(func() error {
		parent, err := r.Locate(above)
		if err != nil {
			return err
		}
		defer parent.Close()
		if _, err := inspect(parent); err != nil {
			return err
		}
		if recursive {
			err = RemoveAt(ctx, parent, base)
		} else {
			err = removeOne(int(parent.Fd()), base)
		}
		if errors.Is(err, unix.EBUSY) {
			err = fmt.Errorf("it is or holds a mount point: %w", unix.EBUSY)
		}
		if err != nil {
			return &fs.PathError{Op: "remove", Path: name, Err: err}
		}
		return nil
	})
}

// removeOne removes a file, a link or an empty folder.
func removeOne(dir int, name string) error {
	if err := refuseMountPoint(dir, name); err != nil {
		return err
	}
	err := unlinkAt(dir, name, 0)
	if errors.Is(err, unix.EISDIR) {
		return unlinkAt(dir, name, unix.AT_REMOVEDIR)
	}
	return err
}
