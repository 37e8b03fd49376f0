package confined

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/rights"
	"golang.org/x/sys/unix"
)

// Write replaces what a plain file holds, making the file and the folders above it if need be.
// The file keeps its owner. If it fails, the file is as it was.
// The exception is a file that a rename cannot replace or would change, such as a mounted one or one with
// a second name: that is written in place.
func (r Root) Write(ctx context.Context, name string, content io.Reader) error {
	var next *draft
	err := r.act(func() (err error) {
		next, err = r.openDraft(name)
		return err
	})
	if err != nil {
		return err
	}
	// The caller's reader needs the caller's rights, so it runs here. Only the writes are the sandbox's.
	reader, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := r.act(func() error {
			_, err := io.Copy(next.file, reader)
			return next.finish(err)
		})
		reader.CloseWithError(err)
		written <- err
	}()
	defer context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })()
	_, err = io.Copy(writer, content)
	writer.CloseWithError(err)
	return <-written
}

// draftPrefix starts the name of a draft.
const draftPrefix = ".write-"

// draft is a file that is being written, and takes its final name once it is whole.
type draft struct {
	file            *os.File
	dir             *os.File // nil if the file is written in place
	name, finalName string
}

func (r Root) openDraft(name string) (*draft, error) {
	if strings.HasSuffix(name, "/") {
		return nil, &fs.PathError{Op: "write", Path: name, Err: unix.EISDIR}
	}
	handle, err := r.Locate(name)
	if errors.Is(err, fs.ErrNotExist) {
		return r.newDraft(name, 0o644, nil)
	}
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	// Opening it proves that it is a plain file that the sandbox may write.
	existing, err := openPlain(handle, unix.O_WRONLY)
	if err != nil {
		return nil, err
	}
	if mode, owner, ok := r.replaceable(existing); ok {
		next, err := r.newDraft(name, mode, &owner)
		if !errors.Is(err, fs.ErrPermission) { // a writable file may be in a folder that is not
			existing.Close()
			return next, err
		}
	}
	if err := existing.Truncate(0); err != nil {
		existing.Close()
		return nil, err
	}
	return &draft{file: existing}, nil
}

// replaceable returns a file's permissions and its owner, if a new file with them can stand for it.
func (r Root) replaceable(file *os.File) (mode int, owner Owner, ok bool) {
	stat, err := statAt(int(file.Fd()), "")
	if err != nil {
		return 0, owner, false
	}
	isMounted := stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
	owner, isOurs := r.ownerOf(int(stat.Uid), int(stat.Gid))
	return int(stat.Mode & 0o777), owner, isOurs && !isMounted && stat.Nlink == 1
}

// newDraft makes an empty file beside the one that name leads to. A nil owner is the maker.
func (r Root) newDraft(name string, mode int, owner *Owner) (*draft, error) {
	target, err := r.followLastLinks(name)
	if err != nil {
		return nil, err
	}
	above, base := split(target)
	dir, err := ensure(r, above, true)
	if err != nil {
		return nil, err
	}
	next := &draft{dir: dir, name: draftPrefix + rand.Text(), finalName: base}
	const flags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL | unix.O_CLOEXEC
	fd, err := rights.Call(unix.SYS_OPENAT, int(dir.Fd()), next.name, flags, mode)
	if err != nil {
		dir.Close()
		return nil, &fs.PathError{Op: "create", Path: name, Err: err}
	}
	next.file = os.NewFile(uintptr(fd), name)
	if err := giveTo(r, owner, fd, ""); err != nil {
		return nil, next.finish(&fs.PathError{Op: "chown", Path: name, Err: err})
	}
	return next, nil
}

// followLastLinks returns a path to the same file whose last element is not a link.
func (r Root) followLastLinks(name string) (string, error) {
	for range maxLinks {
		entry, err := describe(r.Dir, name, inRoot)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if entry.Link == "" {
			return name, nil
		}
		above, _ := split(name)
		name = entry.Link
		if !strings.HasPrefix(name, "/") {
			name = above + name
		}
	}
	return "", &fs.PathError{Op: "write", Path: name, Err: unix.ELOOP}
}

// finish gives the draft its final name, or removes it if writing it failed.
func (d *draft) finish(writeErr error) error {
	err := errors.Join(writeErr, d.file.Close())
	if d.dir == nil {
		return err
	}
	defer d.dir.Close()
	dir := int(d.dir.Fd())
	if err == nil {
		if renameErr := renameAt(dir, d.name, dir, d.finalName); renameErr != nil {
			err = &fs.PathError{Op: "write", Path: d.file.Name(), Err: renameErr}
		}
	}
	if err != nil {
		_ = unlinkAt(dir, d.name, 0)
	}
	return err
}
