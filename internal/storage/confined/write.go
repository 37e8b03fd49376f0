package confined

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// writer is the writing side of a copy. It works with one name at a time, in a
// folder that it holds open, and follows no link that it finds there.
type writer struct {
	ctx     context.Context
	copy    Copy
	topName string
	dirs    []openDir       // the top's parent, the top, and so on down
	made    map[fileID]bool // folders
}

type openDir struct {
	handle *os.File
	source fs.FileInfo // nil if the folder was there before, and keeps its times
}

func (w *writer) close() {
	for _, dir := range w.dirs {
		dir.handle.Close()
	}
}

func (w *writer) write(next item) error {
	defer next.file.Close()
	if err := w.ctx.Err(); err != nil {
		return err
	}
	current := w.dirs[len(w.dirs)-1]
	dir, name := int(current.handle.Fd()), w.topName
	if len(next.path) > 0 {
		name = next.path[len(next.path)-1]
	}
	switch {
	case next.info == nil:
		w.dirs = w.dirs[:len(w.dirs)-1]
		defer current.handle.Close()
		if current.source == nil {
			return nil
		}
		return errors.Join(
			setTimes(current.handle, current.source.ModTime()),
			giveTo(w.copy.To, w.copy.sourceOwner(current.source), int(current.handle.Fd()), ""),
		)
	case next.info.IsDir():
		return w.enter(dir, name, next.info)
	case next.file == nil:
		symlink := func(name string) error { return call(unix.SYS_SYMLINKAT, next.link, dir, name) }
		return w.place(dir, name, next, symlink)
	}
	link := func(name string) error { return w.link(next.first, dir, name) }
	if next.first != nil && w.place(dir, name, next, link) == nil {
		return nil // else it is across a mount, or on a file system without hard links
	}
	err := w.place(dir, name, next, func(name string) error { return w.create(dir, name, next) })
	if errors.Is(err, unix.EBUSY) { // a mounted file cannot be replaced
		return w.overwrite(dir, name, next)
	}
	return err
}

func (w *writer) enter(dir int, name string, source fs.FileInfo) error {
	if w.made[idOf(source)] {
		return errors.New("the copy is inside what is being copied")
	}
	err := mkdirAt(dir, name, source.Mode().Perm()|0o700)
	if errors.Is(err, fs.ErrExist) {
		source = nil
	} else if err != nil {
		return err
	}
	handle, err := OpenAt(dir, name, unix.O_PATH|unix.O_DIRECTORY, unix.RESOLVE_NO_SYMLINKS)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) {
		return errors.New("a file or a link is where the folder would go; remove it first")
	} else if err != nil {
		return err
	}
	w.dirs = append(w.dirs, openDir{handle, source})
	info, err := inspect(handle)
	if err == nil && source != nil {
		w.made[idOf(info)] = true
	}
	return err
}

// place has create make name. A file or a link already there is replaced in
// one step, so it is never written through, and is kept if the copy fails.
func (w *writer) place(dir int, name string, source item, create func(name string) error) error {
	owner := w.copy.sourceOwner(source.info)
	createOwned := func(name string) error {
		if err := create(name); err != nil {
			return err
		}
		err := giveTo(w.copy.To, owner, dir, name)
		if err != nil {
			_ = unlinkAt(dir, name, 0)
		}
		return err
	}
	stat, err := statAt(dir, name)
	switch kind := stat.Mode & unix.S_IFMT; {
	case errors.Is(err, fs.ErrNotExist):
		return createOwned(name)
	case err != nil:
		return err
	case kind != unix.S_IFREG && kind != unix.S_IFLNK:
		return errors.New("a folder or a special file is in its place; remove it first")
	}
	if err := refuseMountPoint(dir, name); err != nil {
		return err
	}
	owner = cmp.Or(owner, w.copy.replacedOwner(stat))
	temporary := ".cp-" + rand.Text()
	if err := createOwned(temporary); err != nil {
		return err
	}
	err = renameAt(dir, temporary, dir, name)
	if err != nil {
		_ = unlinkAt(dir, temporary, 0)
	}
	return err
}

func (w *writer) link(first []string, dir int, name string) error {
	last := len(first) - 1
	parent, err := OpenAt(int(w.dirs[1].handle.Fd()), "./"+strings.Join(first[:last], "/"), unix.O_PATH,
		unix.RESOLVE_BENEATH|unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return err
	}
	defer parent.Close()
	return call(unix.SYS_LINKAT, int(parent.Fd()), first[last], dir, name, 0)
}

func (w *writer) create(dir int, name string, source item) error {
	how := unix.OpenHow{Flags: unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL, Mode: uint64(source.info.Mode().Perm())}
	file, err := openAt(dir, name, how)
	if err != nil {
		return err
	}
	err = w.fill(file, source)
	if err == nil {
		err = setTimes(file, source.info.ModTime())
	}
	err = errors.Join(err, file.Close())
	if err != nil {
		_ = unlinkAt(dir, name, 0)
	}
	return err
}

func (w *writer) overwrite(dir int, name string, source item) error {
	handle, err := OpenAt(dir, name, unix.O_PATH, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return err
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil || idOf(info) == idOf(source.info) {
		return err
	}
	file, err := openPlain(handle, unix.O_WRONLY|unix.O_TRUNC)
	if err != nil {
		return err
	}
	return errors.Join(w.fill(file, source), file.Close())
}

func (w *writer) fill(file *os.File, source item) error {
	const blockBytes = 512
	size := source.info.Size()
	stored := source.info.Sys().(*syscall.Stat_t).Blocks * blockBytes
	if size <= min(stored, copyChunk) { // most files are such, and a search for holes would double their cost
		return copyExactly(file, source.file, size)
	}
	return CopySparse(w.ctx, file, source.file, size)
}

// copyChunk is how much is copied between looks at the context.
const copyChunk = 16 << 20

func copyExactly(file, source *os.File, size int64) error {
	_, err := io.CopyN(file, source, size)
	if errors.Is(err, io.EOF) {
		return errors.New("it shrank during the copy")
	}
	return err
}

// CopySparse copies no further than size, and passes over
// holes, so a sandbox cannot make a copy larger than what it stores.
func CopySparse(ctx context.Context, file, source *os.File, size int64) error {
	for offset := int64(0); offset < size; {
		if err := ctx.Err(); err != nil {
			return err
		}
		start, err := source.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || start >= size {
			break
		} else if err != nil {
			return err
		}
		end, err := source.Seek(start, unix.SEEK_HOLE)
		if err != nil {
			return err
		}
		offset = min(max(end, start+1), start+copyChunk, size)
		for _, f := range []*os.File{source, file} {
			if _, err := f.Seek(start, io.SeekStart); err != nil {
				return err
			}
		}
		if err := copyExactly(file, source, offset-start); err != nil {
			return err
		}
	}
	return file.Truncate(size)
}
