package layers

import (
	"errors"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"golang.org/x/sys/unix"
)

const openFolder = unix.O_RDONLY | unix.O_DIRECTORY

var errChanged = errors.New("a folder was changed from the host meanwhile; try again")

// cursor is a place in a tree. It holds one descriptor and no path, so the tree may be of any depth.
// It follows no link, enters no mount, and goes up only by the way that it came down.
type cursor struct {
	dir   *os.File
	above []uint64 // the inodes of the folders on that way
}

func newCursor(top *os.File) (*cursor, error) {
	dir, err := confined.OpenAt(int(top.Fd()), ".", openFolder, 0)
	return &cursor{dir: dir}, err
}

func (c *cursor) fd() int { return int(c.dir.Fd()) }

func (c *cursor) close() { c.dir.Close() }

// path names an entry of the current folder, for the calls that take no descriptor.
func (c *cursor) path(name string) string { return confined.FDPath(c.dir) + "/" + name }

func (c *cursor) open(name string, flags int) (*os.File, error) {
	return confined.OpenAt(c.fd(), name, flags, unix.RESOLVE_NO_SYMLINKS|unix.RESOLVE_NO_XDEV)
}

func (c *cursor) down(name string) error {
	left, err := c.inode()
	if err != nil {
		return err
	}
	c.above = append(c.above, left)
	return c.step(name)
}

func (c *cursor) up() error {
	last := len(c.above) - 1
	expected := c.above[last]
	c.above = c.above[:last]
	if err := c.step(".."); err != nil {
		return err
	}
	reached, err := c.inode()
	if err == nil && reached != expected {
		return errChanged
	}
	return err
}

func (c *cursor) step(name string) error {
	next, err := c.open(name, openFolder)
	if err != nil {
		return err
	}
	c.dir.Close()
	c.dir = next
	return nil
}

func (c *cursor) inode() (uint64, error) {
	var stat unix.Stat_t
	err := unix.Fstat(c.fd(), &stat)
	return stat.Ino, err
}
