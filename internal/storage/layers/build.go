package layers

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/nativesandbox/nativesandbox/internal/storage/confined"
	"golang.org/x/sys/unix"
)

// Builder makes a layer of hostile entries, which must come in the order of a Walk.
// It only ever adds a new name to a folder that it has made, and follows no link.
type Builder struct {
	// Over is the host's folder that the layer will lie on, if any. A folder of the layer lends its mode to the one
	// beneath, so none may lie on one that the host keeps from its users.
	Over string
	// Bytes is about what the layer takes on disk so far.
	Bytes int64

	*cursor
	top        *os.File
	rootless   bool
	unfinished []*begunFolder // those that lead to the cursor
	buffer     []byte
}

type begunFolder struct {
	Entry
	beneath      string // its path in the layers beneath
	hasWhiteouts bool
}

const (
	entryBytes = 256
	holeBytes  = 64 << 10 // a run of zeros of this size is not written
)

var (
	errOutOfOrder = errors.New("it does not follow its folder")
	zeros         [holeBytes]byte
)

// NewBuilder fills an empty folder. Close it.
func NewBuilder(dir string, rootless bool) (*Builder, error) {
	top, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	place, err := newCursor(top)
	if err != nil {
		top.Close()
		return nil, err
	}
	return &Builder{cursor: place, top: top, rootless: rootless, buffer: make([]byte, holeBytes)}, nil
}

// Close lets go of the folder.
func (b *Builder) Close() {
	b.close()
	b.top.Close()
}

// Add writes an entry. An id of -1 leaves it the caller's.
func (b *Builder) Add(entry Entry, content io.Reader) error {
	b.Bytes += entryBytes
	if entry.Path == "." && b.unfinished == nil {
		b.unfinished = []*begunFolder{{Entry: entry, beneath: "/"}}
		return nil
	}
	if entry.Path == "." || entry.Path != path.Clean(entry.Path) || !filepath.IsLocal(entry.Path) {
		return errOutOfOrder
	}
	parent, err := b.returnTo(path.Dir(entry.Path))
	if err != nil {
		return err
	}
	name := path.Base(entry.Path)
	switch kind := entry.Mode & unix.S_IFMT; {
	case entry.SameAs != "":
		return b.link(entry.SameAs, name)
	case kind == 0:
		parent.hasWhiteouts = true
		return unix.Mknodat(b.fd(), name, unix.S_IFCHR, 0)
	case kind == unix.S_IFDIR:
		return b.begin(parent, name, entry)
	case kind == unix.S_IFREG:
		err = b.writeFile(name, content)
	case kind == unix.S_IFLNK:
		err = unix.Symlinkat(entry.Target, b.fd(), name)
	case kind == unix.S_IFIFO:
		err = unix.Mknodat(b.fd(), name, unix.S_IFIFO, 0)
	default:
		err = errors.New("a layer holds no file of its kind")
	}
	if err != nil {
		return err
	}
	return entry.setAttributes(b.path(name))
}

// MakeOpaque has a folder that is being filled hide the one beneath.
func (b *Builder) MakeOpaque(folder string) error {
	begun, err := b.returnTo(folder)
	if err == nil && folder != "." {
		begun.Opaque = true
	}
	return err
}

// Finish follows the last entry.
func (b *Builder) Finish() error {
	top, err := b.returnTo(".")
	if err != nil {
		return err
	}
	return b.finish(top)
}

// returnTo finishes the folders that are beneath one.
func (b *Builder) returnTo(folder string) (*begunFolder, error) {
	for last := len(b.unfinished) - 1; last >= 0; last-- {
		begun := b.unfinished[last]
		if begun.Path == folder {
			return begun, nil
		}
		if last == 0 {
			break
		}
		b.unfinished = b.unfinished[:last]
		// It is left first, since its mode may close it to the caller.
		if err := b.up(); err != nil {
			return nil, err
		}
		if err := b.finish(begun); err != nil {
			return nil, err
		}
	}
	return nil, errOutOfOrder
}

func (b *Builder) begin(parent *begunFolder, name string, entry Entry) error {
	beneath := path.Join(parent.beneath, cmp.Or(entry.Redirect, name))
	if path.IsAbs(entry.Redirect) {
		beneath = path.Clean(entry.Redirect)
	}
	if entry.Redirect != "" && b.rootless {
		return errors.New("it is a renamed folder of the default root, which only root can show")
	}
	if err := b.checkPublic(beneath); err != nil {
		return err
	}
	if err := unix.Mkdirat(b.fd(), name, 0o700); err != nil {
		return err
	}
	b.unfinished = append(b.unfinished, &begunFolder{Entry: entry, beneath: beneath})
	return b.down(name)
}

func (b *Builder) checkPublic(beneath string) error {
	for ; b.Over != "" && beneath != "/"; beneath = path.Dir(beneath) {
		info, err := os.Lstat(b.Over + beneath)
		if err == nil && info.IsDir() && info.Mode()&0o005 != 0o005 {
			return fmt.Errorf("it would open %.200q, which this host keeps from its users", b.Over+beneath)
		}
	}
	return nil
}

// finish is for a child of the cursor's folder, or for the top.
func (b *Builder) finish(folder *begunFolder) error {
	marked := &item{opaque: folder.Opaque}
	if folder.Path != "." {
		marked.redirect = folder.Redirect
	}
	if folder.hasWhiteouts {
		marked.children = []*item{{}}
	}
	target := b.path(path.Base(folder.Path))
	if err := marksFor(b.rootless).write(target, marked); err != nil {
		return err
	}
	return folder.setAttributes(target)
}

func (b *Builder) link(earlier, name string) error {
	const within = unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS
	folder, err := confined.OpenAt(int(b.top.Fd()), path.Dir(earlier), unix.O_PATH|unix.O_DIRECTORY, within)
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.Linkat(int(folder.Fd()), path.Base(earlier), b.fd(), name, 0)
}

func (b *Builder) writeFile(name string, content io.Reader) error {
	file, err := os.OpenFile(b.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(b.fillSparsely(file, content), file.Close())
}

func (b *Builder) fillSparsely(file *os.File, content io.Reader) error {
	for size := int64(0); ; {
		count, readErr := io.ReadFull(content, b.buffer)
		if block := b.buffer[:count]; !bytes.Equal(block, zeros[:count]) {
			if _, err := file.WriteAt(block, size); err != nil {
				return err
			}
			b.Bytes += int64(count)
		}
		size += int64(count)
		if errors.Is(readErr, io.EOF) || errors.Is(readErr, io.ErrUnexpectedEOF) {
			return file.Truncate(size)
		}
		if readErr != nil {
			return readErr
		}
	}
}

// setAttributes sets the owner before the mode, since a new owner clears set-id bits.
func (e Entry) setAttributes(path string) error {
	for name, value := range e.Attributes {
		if !isPortable(name) {
			continue
		}
		if err := unix.Lsetxattr(path, name, []byte(value), 0); err != nil {
			return fmt.Errorf("set the attribute %.80q: %w", name, err)
		}
	}
	if err := unix.Lchown(path, e.UID, e.GID); err != nil {
		return os.NewSyscallError("lchown", err)
	}
	changed := unix.Timespec{Sec: e.ModTime.Unix(), Nsec: int64(e.ModTime.Nanosecond())}
	times := []unix.Timespec{changed, changed}
	if err := unix.UtimesNanoAt(unix.AT_FDCWD, path, times, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return os.NewSyscallError("utimensat", err)
	}
	if e.Mode&unix.S_IFMT == unix.S_IFLNK {
		return nil
	}
	return os.NewSyscallError("chmod", unix.Chmod(path, e.Mode&^unix.S_IFMT))
}
