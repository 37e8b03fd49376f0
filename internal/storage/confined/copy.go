package confined

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Side is one end of a copy: a Root, or Host.
type Side interface {
	locator
	act(do func() error) error
	ownerOf(hostUID, hostGID int) (owner Owner, ok bool)
}

// Host is the caller's own file system, with the caller's rights. Its paths
// must be free of links, so that none can be slipped in after they were checked.
type Host struct{}

// Locate returns a path-only handle.
func (Host) Locate(name string) (*os.File, error) {
	return OpenAt(unix.AT_FDCWD, name, unix.O_PATH, unix.RESOLVE_NO_SYMLINKS)
}

func (Host) act(do func() error) error { return do() }

// Copy is a copy of a file or a tree between a sandbox and the host.
type Copy struct {
	From, To       Side
	Source, Target string
	// Name is what the copy is called if Target is a folder. With none, what Source holds goes straight into Target.
	Name string
	// KeepOwners gives each copy the ids of its source. Otherwise it has those of the
	// sandbox's file that it replaces, or else of whoever makes files on that side.
	KeepOwners bool
}

// Skipped is something that a copy left out.
type Skipped struct{ Path, Reason string }

// item is a step of a walk, sent from the side that reads to the side that writes.
type item struct {
	path  []string    // from the top of the tree, which has none
	info  fs.FileInfo // nil marks the end of the folder last begun
	file  *os.File    // of a plain file; the receiver closes it
	link  string      // of a symbolic link
	first []string    // of a hard link: the path of the same file earlier in the walk
}

// Run keeps permissions, times, holes and hard links, and no set-id bit or extended attribute.
func (c Copy) Run(ctx context.Context) ([]Skipped, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	items := make(chan item, 16)
	_, toHost := c.To.(Host)
	walker := &walker{ctx: ctx, items: items, source: c.Source, containLinks: toHost, seen: map[fileID][]string{}}
	go func() {
		defer close(items)
		if err := c.From.act(func() error { return walker.walk(c.From) }); err != nil {
			cancel(err)
		}
	}()
	if err := c.To.act(func() error { return c.receive(ctx, items) }); err != nil {
		cancel(err)
	}
	for rest := range items {
		rest.file.Close()
	}
	return walker.skipped, context.Cause(ctx)
}

func (c Copy) receive(ctx context.Context, items <-chan item) error {
	top, ok := <-items
	if !ok {
		return nil
	}
	parent, name, err := c.destination(top.info)
	if err != nil {
		top.file.Close()
		return err
	}
	writer := &writer{ctx: ctx, copy: c, topName: name, dirs: []openDir{{handle: parent}}, made: map[fileID]bool{}}
	defer writer.close()
	for next := top; ok; next, ok = <-items {
		if err := writer.write(next); err != nil {
			if cause, ok := errors.AsType[*fs.PathError](err); ok {
				err = cause.Err
			}
			return fmt.Errorf("copy %s to %s: %w", join(c.Source, next.path), c.Target, err)
		}
	}
	return nil
}

// destination applies cp's rules, and returns the folder that the top of the tree goes in and its name there.
func (c Copy) destination(top fs.FileInfo) (parent *os.File, name string, err error) {
	above, name := split(c.Target)
	if existing, err := c.To.Locate(c.Target); err == nil {
		info, err := inspect(existing)
		existing.Close()
		if err != nil {
			return nil, "", err
		}
		if info.IsDir() {
			above, name = c.Target, c.Name
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, "", err
	} else if strings.HasSuffix(c.Target, "/") && !top.IsDir() {
		above, name = c.Target, c.Name
	}
	parent, err = ensure(c.To, above, true)
	if err != nil {
		return nil, "", err
	}
	if _, err := inspect(parent); err != nil {
		parent.Close()
		return nil, "", err
	}
	if name == "" {
		name = "."
	}
	return parent, name, nil
}

func join(top string, path []string) string {
	if len(path) == 0 {
		return top
	}
	return strings.TrimSuffix(strings.TrimSuffix(top, "/."), "/") + "/" + strings.Join(path, "/")
}
