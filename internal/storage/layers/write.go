package layers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"github.com/nativesandbox/nativesandbox/internal/storage/headroom"
	"github.com/nativesandbox/nativesandbox/pkg/units"
	"golang.org/x/sys/unix"
)

// writer fills a layer.
type writer struct {
	*cursor
	ctx   context.Context
	marks marks
	// linked has one more name, in the folder spares, for each file with several. The others are made from it.
	linked map[fileID]string
	spares string
}

// writeLayer makes dir, with the planned files in its folder Files.
func writeLayer(ctx context.Context, dir string, plan *item, marks marks) error {
	w := &writer{ctx: ctx, marks: marks, linked: map[fileID]string{}, spares: filepath.Join(dir, "spares")}
	files := filepath.Join(dir, Files)
	if err := errors.Join(os.MkdirAll(w.spares, 0o700), os.Mkdir(files, 0o700)); err != nil {
		return err
	}
	top, err := os.Open(files)
	if err != nil {
		return err
	}
	w.cursor = &cursor{dir: top}
	defer w.close()
	if err := checkRoom(w.fd(), plan); err != nil {
		return err
	}
	if err := w.fill(plan); err != nil {
		return err
	}
	return os.RemoveAll(w.spares)
}

// checkRoom leaves alone the reserve that is kept from sandboxes, or half of what is free if that is less.
func checkRoom(fd int, plan *item) error {
	bytes, inodes, err := headroom.Of(fd)
	if err != nil {
		return err
	}
	room := func(supply headroom.Supply) int64 { return supply.Free - min(supply.Reserve, supply.Free/2) }
	if plan.bytes() > room(bytes) || inodes.Reserve > 0 && plan.count() > room(inodes) {
		return fmt.Errorf("%s in %d files do not fit on the state folder's disk; free some space, "+
			"for instance with `nativesandbox snapshot rm`", units.Bytes(plan.bytes()).Rounded(), plan.count())
	}
	return nil
}

// fill writes the folder that the cursor is in. Its attributes come last, so that nothing inherits or changes them.
func (w *writer) fill(folder *item) error {
	for _, child := range folder.children {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		if err := w.add(child); err != nil {
			return err
		}
	}
	source := folder.source.tree
	if err := source.goTo(folder.source); err != nil {
		return err
	}
	if err := w.marks.write(w.path("."), folder); err != nil {
		return err
	}
	return w.marks.copyAttributes(source.path("."), w.path("."), source.plain)
}

func (w *writer) add(entry *item) error {
	if entry.source == nil {
		return os.NewSyscallError("mknodat", unix.Mknodat(w.fd(), entry.name, unix.S_IFCHR, 0))
	}
	if !entry.source.isDir() {
		if err := w.addFile(entry.source); err != nil {
			return fmt.Errorf("copy %.100q: %w", entry.name, err)
		}
		return nil
	}
	if err := unix.Mkdirat(w.fd(), entry.name, 0o700); err != nil {
		return os.NewSyscallError("mkdirat", err)
	}
	if err := w.down(entry.name); err != nil {
		return err
	}
	if err := w.fill(entry); err != nil {
		return err
	}
	return w.up()
}

// addFile copies anything but a folder.
func (w *writer) addFile(file *node) error {
	if spare, ok := w.linked[file.fileID()]; ok {
		return w.addName(file, spare)
	}
	source := file.tree
	if err := source.goTo(file.parent); err != nil {
		return err
	}
	if err := w.create(file); err != nil {
		return err
	}
	if err := w.marks.copyAttributes(source.path(file.name), w.path(file.name), source.plain); err != nil {
		return err
	}
	if !file.isLinked {
		return nil
	}
	spare := filepath.Join(w.spares, strconv.Itoa(len(w.linked)))
	w.linked[file.fileID()] = spare
	return os.Link(w.path(file.name), spare)
}

// addName gives a file one more name. If it may have no more, that is its last, and the spare one serves.
func (w *writer) addName(file *node, spare string) error {
	err := os.Link(spare, w.path(file.name))
	if errors.Is(err, unix.EMLINK) {
		return os.Rename(spare, w.path(file.name))
	}
	return err
}

func (w *writer) create(file *node) error {
	switch file.Type {
	case unix.S_IFREG:
		return w.copyContent(file)
	case unix.S_IFLNK:
		target, err := os.Readlink(file.tree.path(file.name))
		if err != nil {
			return err
		}
		return unix.Symlinkat(target, w.fd(), file.name)
	}
	return unix.Mknodat(w.fd(), file.name, file.Type, 0) // a FIFO or a socket
}

func (w *writer) copyContent(file *node) error {
	from, err := file.tree.open(file.name, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errChanged
	}
	if !willShowWrites(from) {
		file.ChangedAt = 0 // so the next saving copies it again
	}
	to, err := os.OpenFile(w.path(file.name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(confined.CopySparse(w.ctx, to, from, info.Size()), to.Close())
}

// willShowWrites makes sure that the next write to a file changes its time, and says whether it could.
// A write through a memory mapping does so only if its page has been written to disk since the last one.
func willShowWrites(file *os.File) bool {
	// The kernel grants this lease only if nothing has the file open, or mapped, for writing.
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
		return true
	}
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) != nil || system.Type == unix.TMPFS_MAGIC {
		return false
	}
	return unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT) == nil
}
