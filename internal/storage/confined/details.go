package confined

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// Details is all that there is to know of a file but its content.
type Details struct {
	Entry
	Xattrs map[string]string
	// Resolved is what a link leads to in the end, and ResolvedPath where that is. It is nil if there is nothing.
	Resolved     fs.FileInfo
	ResolvedPath string
}

// Describe is Stat with the details.
func (r Root) Describe(name string) (details Details, err error) {
	err = r.act(func() error {
		handle, err := OpenAt(int(r.Dir.Fd()), name, unix.O_PATH|unix.O_NOFOLLOW, inRoot)
		if err != nil {
			return err
		}
		defer handle.Close()
		details, err = r.detailsOf(handle, name)
		return err
	})
	return details, err
}

func (r Root) detailsOf(handle *os.File, name string) (details Details, err error) {
	details.FileInfo, err = handle.Stat()
	if err != nil {
		return details, err
	}
	if _, special := inspect(handle); special != nil {
		return details, nil
	}
	if details.Mode()&fs.ModeSymlink == 0 {
		details.Xattrs = readXattrs(handle)
		return details, nil
	}
	details.Link, err = readLink(handle)
	details.Resolved, details.ResolvedPath = r.resolveLink(name)
	return details, err
}

// resolveLink returns nil for a link that leads nowhere.
func (r Root) resolveLink(name string) (fs.FileInfo, string) {
	handle, err := r.Locate(name)
	if err != nil {
		return nil, ""
	}
	defer handle.Close()
	info, statErr := handle.Stat()
	top, topErr := os.Readlink(FDPath(r.Dir))
	resolved, linkErr := os.Readlink(FDPath(handle))
	if errors.Join(statErr, topErr, linkErr) != nil || !Within(top, resolved) {
		return nil, ""
	}
	return info, path.Join("/", strings.TrimPrefix(resolved, top))
}

// Walk describes what is beneath a folder, to a depth, depth first and in order of name. Beneath the top it follows
// no link, and enters no folder that is special or closed. A folder and those above it may hold limit entries in all.
// The name that visit gets is relative to the top.
func (r Root) Walk(ctx context.Context, top string, depth, limit int, visit func(string, Details) error) error {
	return r.act(func() error {
		handle, err := r.locateFolder(top)
		if err != nil {
			return err
		}
		defer handle.Close()
		each := func(child *os.File, name string) error {
			details, err := r.detailsOf(child, top+"/"+name)
			if err != nil {
				return err
			}
			// This thread has the sandbox's rights, and the caller's code needs the caller's.
			visited := make(chan error)
			go func() { visited <- visit(name, details) }()
			return <-visited
		}
		return descent{ctx: ctx, visit: each}.into(handle, ".", depth, limit)
	})
}

func (r Root) locateFolder(name string) (*os.File, error) {
	handle, err := OpenAt(int(r.Dir.Fd()), name, unix.O_PATH|unix.O_DIRECTORY, inRoot)
	if err != nil {
		return nil, err
	}
	if _, err := inspect(handle); err != nil {
		handle.Close()
		return nil, err
	}
	return handle, nil
}

// descent visits a tree while a Root acts. It visits a folder before it lists it.
type descent struct {
	ctx   context.Context
	visit func(handle *os.File, name string) error
}

func (d descent) into(folder *os.File, name string, depth, limit int) error {
	if strings.Count(name, "/") >= maxCopyDepth {
		return fmt.Errorf("the tree is %w: it is more than %d folders deep", ErrTooLarge, maxCopyDepth)
	}
	children, err := listNames(folder, limit)
	isOutOfReach := errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)
	if isOutOfReach && name != "." {
		return nil
	}
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := d.child(folder, path.Join(name, child), depth-1, limit-len(children)); err != nil {
			return err
		}
	}
	return nil
}

func (d descent) child(folder *os.File, name string, depth, limit int) error {
	if err := d.ctx.Err(); err != nil {
		return err
	}
	handle, err := OpenAt(int(folder.Fd()), path.Base(name), unix.O_PATH|unix.O_NOFOLLOW, unix.RESOLVE_NO_SYMLINKS)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	defer handle.Close()
	if err := d.visit(handle, name); err != nil {
		return err
	}
	if depth == 0 || !isPlainFolder(handle) {
		return nil
	}
	return d.into(handle, name, depth, limit)
}

func isPlainFolder(handle *os.File) bool {
	info, err := inspect(handle)
	return err == nil && info.IsDir()
}
