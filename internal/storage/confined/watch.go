package confined

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"strings"

	"github.com/nativesandbox/nativesandbox/internal/storage/rights"
	"golang.org/x/sys/unix"
)

const (
	watchedEvents = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_DELETE | unix.IN_MOVED_FROM |
		unix.IN_MOVED_TO | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_EXCL_UNLINK

	eventBufferBytes = 16 << 10
	// maxWatchBytes bounds the names of a watch's folders, and those that it has found in new ones.
	maxWatchBytes = 4 << 20
	nameOverhead  = 48
)

var (
	// ErrWatchLimit means that a tree has more folders than a Watcher may have.
	ErrWatchLimit = errors.New("the tree has too many folders to watch")
	// ErrOverflow means that changes came faster than they were read, and some are lost.
	ErrOverflow = errors.New("changes came faster than they were read")
)

// Change is one event. Mask has inotify's bits, and Name is relative to the watched folder.
type Change struct {
	Name string
	Mask uint32
}

// Watcher reports the changes in a folder.
type Watcher struct {
	Root Root
	// Inotify is an instance that does not block. A deadline on it ends the wait of Next.
	Inotify   *os.File
	Top       string
	Recursive bool
	// Limit is that of Walk.
	Limit int

	buffer      []byte
	folders     map[int32]string // by watch descriptor
	folderBytes int
	// found holds what was reported on listing a new folder, whose own event may be still to come.
	found      map[string]bool
	foundBytes int
	changes    []Change
	draftMove  uint32 // the cookie of the latest rename of a draft
}

// Arm starts to watch.
func (w *Watcher) Arm(ctx context.Context) error {
	w.buffer = make([]byte, eventBufferBytes)
	w.folders = map[int32]string{}
	return w.Root.act(func() error {
		top, err := w.Root.locateFolder(w.Top)
		if err != nil {
			return err
		}
		defer top.Close()
		return w.addTree(ctx, top, ".", false)
	})
}

// addTree watches a folder before it lists it, so that nothing is missed. With report, all in it counts as created.
func (w *Watcher) addTree(ctx context.Context, folder *os.File, name string, report bool) error {
	if err := w.add(folder, name); err != nil || !w.Recursive {
		return err
	}
	visit := func(child *os.File, name string) error {
		if report && !isDraft(name) {
			w.changes = append(w.changes, Change{Name: name, Mask: unix.IN_CREATE})
			w.found[name] = true
			w.foundBytes += len(name) + nameOverhead
		}
		if w.foundBytes > maxWatchBytes {
			return ErrOverflow
		}
		if !isPlainFolder(child) {
			return nil
		}
		return w.add(child, name)
	}
	return descent{ctx: ctx, visit: visit}.into(folder, name, math.MaxInt, w.Limit)
}

func (w *Watcher) add(folder *os.File, name string) error {
	descriptor, err := w.callInotify(unix.SYS_INOTIFY_ADD_WATCH, FDPath(folder), watchedEvents)
	switch {
	case errors.Is(err, unix.ENOSPC), w.folderBytes > maxWatchBytes:
		return ErrWatchLimit
	case errors.Is(err, fs.ErrPermission) && name != ".":
		return nil
	case err != nil:
		return &fs.PathError{Op: "watch", Path: path.Join(w.Top, name), Err: err}
	}
	if w.folders[int32(descriptor)] == "." { // the top is also mounted beneath itself
		return nil
	}
	w.forget(int32(descriptor))
	w.folders[int32(descriptor)] = name
	w.folderBytes += len(name) + nameOverhead
	return nil
}

func (w *Watcher) forget(descriptor int32) {
	if name, ok := w.folders[descriptor]; ok {
		w.folderBytes -= len(name) + nameOverhead
		delete(w.folders, descriptor)
	}
}

// callInotify does without Fd, after which a deadline might no longer work.
func (w *Watcher) callInotify(number uintptr, args ...any) (result int, err error) {
	raw, err := w.Inotify.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(fd uintptr) {
		result, err = rights.Call(number, append([]any{int(fd)}, args...)...)
	})
	return result, errors.Join(controlErr, err)
}

// Next waits for changes. They are valid beside an error, which ends the watch.
func (w *Watcher) Next(ctx context.Context) ([]Change, error) {
	n, err := w.Inotify.Read(w.buffer)
	reported := w.found
	if isDrained := n < len(w.buffer)/2; isDrained || w.found == nil {
		w.found, w.foundBytes = map[string]bool{}, 0
	}
	w.changes = nil
	for events := w.buffer[:n]; len(events) > 0 && err == nil; {
		var event unix.InotifyEvent
		size, _ := binary.Decode(events, binary.NativeEndian, &event) // the kernel gives only whole ones
		name := bytes.TrimRight(events[size:][:event.Len], "\x00")
		events = events[size+int(event.Len):]
		err = w.take(ctx, event, string(name), reported)
	}
	return w.changes, err
}

func (w *Watcher) take(ctx context.Context, event unix.InotifyEvent, child string, reported map[string]bool) error {
	folder, isWatched := w.folders[event.Wd]
	switch {
	case event.Mask&unix.IN_Q_OVERFLOW != 0:
		return ErrOverflow
	case folder == "." && event.Mask&(unix.IN_IGNORED|unix.IN_DELETE_SELF|unix.IN_MOVE_SELF) != 0:
		return fmt.Errorf("the watched folder %s was moved or removed: %w", w.Top, unix.ENOENT)
	case event.Mask&unix.IN_IGNORED != 0:
		w.forget(event.Wd)
		return nil
	case !isWatched || child == "": // the folder above reports it
		return nil
	}
	name := path.Join(folder, child)
	if w.takeOwnWrite(event, name) {
		return nil
	}
	isRepeat := reported[name] && event.Mask&unix.IN_CREATE != 0
	delete(reported, name)
	if !isRepeat {
		w.changes = append(w.changes, Change{Name: name, Mask: event.Mask})
	}
	switch {
	case !w.Recursive || event.Mask&unix.IN_ISDIR == 0 || isRepeat:
	case event.Mask&unix.IN_MOVED_FROM != 0:
		w.removeTree(name)
	case event.Mask&(unix.IN_CREATE|unix.IN_MOVED_TO) != 0:
		return w.addNew(ctx, name, event.Mask&unix.IN_CREATE != 0)
	}
	return nil
}

// takeOwnWrite shows a Write as what it stands for, and not as a draft that is renamed.
func (w *Watcher) takeOwnWrite(event unix.InotifyEvent, name string) (taken bool) {
	if isDraft(name) && event.Mask&unix.IN_ISDIR == 0 {
		if event.Mask&unix.IN_MOVED_FROM != 0 {
			w.draftMove = event.Cookie
		}
		return true
	}
	if event.Mask&unix.IN_MOVED_TO == 0 || event.Cookie != w.draftMove {
		return false
	}
	w.changes = append(w.changes, Change{Name: name, Mask: unix.IN_CREATE}, Change{Name: name, Mask: unix.IN_MODIFY})
	return true
}

func isDraft(name string) bool {
	const randomLength = 26 // of rand.Text
	random, hasPrefix := strings.CutPrefix(path.Base(name), draftPrefix)
	return hasPrefix && len(random) >= randomLength
}

func (w *Watcher) removeTree(top string) {
	for descriptor, name := range w.folders {
		if Within(top, name) {
			_, _ = w.callInotify(unix.SYS_INOTIFY_RM_WATCH, int(descriptor)) // it may have gone already
			w.forget(descriptor)
		}
	}
}

// addNew passes over a folder that is already gone or replaced, which has events of its own.
func (w *Watcher) addNew(ctx context.Context, name string, report bool) error {
	return w.Root.act(func() error {
		top, err := w.Root.locateFolder(w.Top)
		if err != nil {
			return err
		}
		defer top.Close()
		const resolve = unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS
		folder, err := OpenAt(int(top.Fd()), name, unix.O_PATH|unix.O_DIRECTORY, resolve)
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ELOOP):
			return nil
		case err != nil:
			return err
		}
		defer folder.Close()
		return w.addTree(ctx, folder, name, report)
	})
}
