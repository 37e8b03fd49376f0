package confined

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	maxCopyDepth   = 256
	maxCopyEntries = 5_000_000
	maxSkipped     = 1000
)

type fileID struct{ device, inode uint64 }

func idOf(info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{stat.Dev, stat.Ino}
}

// walker is the reading side of a copy. Below the top, it follows no link.
type walker struct {
	ctx          context.Context
	items        chan<- item
	source       string
	containLinks bool                // leave out links that lead out of the tree
	seen         map[fileID][]string // files that have more than one name
	entries      int
	skipped      []Skipped
}

func (w *walker) walk(from locator) error {
	handle, err := from.Locate(w.source)
	if err != nil {
		return err
	}
	defer handle.Close()
	info, err := inspect(handle)
	if err != nil {
		return err
	}
	return w.visit(handle, item{info: info})
}

func (w *walker) visit(handle *os.File, next item) (err error) {
	switch {
	case next.info.IsDir():
		return w.visitDir(handle, next)
	case next.info.Mode().IsRegular():
		if next.info.Sys().(*syscall.Stat_t).Nlink > 1 {
			next.first = w.seen[idOf(next.info)]
			if next.first == nil {
				w.seen[idOf(next.info)] = next.path
			}
		}
		next.file, err = reopen(handle, unix.O_RDONLY)
	default:
		next.link, err = readLink(handle)
		if err == nil && w.containLinks && !staysInside(next.link, len(next.path)-1) {
			w.skip(next.path, fmt.Sprintf("a link to %s, which may be outside the copy", next.link))
			return nil
		}
	}
	if err != nil {
		return w.failure(next.path, err)
	}
	return w.send(next)
}

func (w *walker) visitDir(handle *os.File, dir item) error {
	if len(dir.path) > maxCopyDepth {
		return fmt.Errorf("%s is %w: it is more than %d folders deep; pack it with tar",
			w.source, ErrTooLarge, maxCopyDepth)
	}
	names, err := listNames(handle, maxCopyEntries-w.entries)
	if errors.Is(err, ErrTooLarge) {
		return fmt.Errorf("%s is %w: it holds more than %d entries; pack it with tar",
			w.source, ErrTooLarge, maxCopyEntries)
	} else if err != nil {
		return w.failure(dir.path, err)
	}
	w.entries += len(names)
	if err := w.send(dir); err != nil {
		return err
	}
	for _, name := range names {
		if err := w.visitChild(handle, append(slices.Clip(dir.path), name)); err != nil {
			return err
		}
	}
	return w.send(item{path: dir.path})
}

func (w *walker) visitChild(parent *os.File, path []string) error {
	handle, err := OpenAt(int(parent.Fd()), path[len(path)-1], unix.O_PATH|unix.O_NOFOLLOW, unix.RESOLVE_NO_SYMLINKS)
	if errors.Is(err, fs.ErrNotExist) {
		w.skip(path, "removed during the copy")
		return nil
	} else if err != nil {
		return w.failure(path, err)
	}
	defer handle.Close()
	info, err := inspect(handle)
	if errors.Is(err, ErrSpecial) {
		w.skip(path, ErrSpecial.Error())
		return nil
	} else if err != nil {
		return w.failure(path, err)
	}
	return w.visit(handle, item{path: path, info: info})
}

func (w *walker) send(next item) error {
	select {
	case w.items <- next:
		return nil
	case <-w.ctx.Done():
		next.file.Close()
		return w.ctx.Err()
	}
}

func (w *walker) skip(path []string, reason string) {
	if len(w.skipped) < maxSkipped {
		w.skipped = append(w.skipped, Skipped{join(w.source, path), reason})
	} else if len(w.skipped) == maxSkipped {
		w.skipped = append(w.skipped, Skipped{w.source, "more that is not listed"})
	}
}

func (w *walker) failure(path []string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return &fs.PathError{Op: "read", Path: join(w.source, path), Err: err}
}

// staysInside says whether a link, in a folder at that depth, leads within the
// tree whatever its other links do. A ".." after a name may climb out by way of
// another link, so it counts only at the start, where it passes real folders.
func staysInside(target string, depth int) bool {
	if strings.HasPrefix(target, "/") {
		return false
	}
	for part := range strings.SplitSeq(target, "/") {
		switch part {
		case "", ".":
		case "..":
			if depth--; depth < 0 {
				return false
			}
		default:
			depth = 0
		}
	}
	return true
}
