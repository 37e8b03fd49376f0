package vfs

import (
	"slices"
	"time"
)

// Flags say how to open a file. They have Linux's values, as Node's fs.constants do.
type Flags int

// The flags. With neither WriteOnly nor ReadWrite, a file is open for reading.
const (
	WriteOnly Flags = 0o1
	ReadWrite Flags = 0o2
	Create    Flags = 0o100
	Exclusive Flags = 0o200
	Truncate  Flags = 0o1000
	Append    Flags = 0o2000
	Directory Flags = 0o200000
	NoFollow  Flags = 0o400000
)

// Current is the position that stands for a File's own offset, which then moves on.
const Current = -1

func (f Flags) has(flags Flags) bool { return f&flags == flags }
func (f Flags) writes() bool         { return f&(WriteOnly|ReadWrite) != 0 }

// File is an open file. It outlives its name.
type File struct {
	fs     *FS
	node   *node
	path   string
	flags  Flags
	offset int64
}

// locate finds where a file is or would be, and checks all that opening it needs but room.
func (fs *FS) locate(name string, flags Flags) (place, error) {
	exclusive := flags.has(Create | Exclusive)
	p, err := fs.resolve(name, !exclusive && !flags.has(NoFollow))
	if err != nil {
		return p, err
	}
	found := p.present() == nil
	changes := flags.writes() || flags.has(Truncate)
	isDevice := found && p.node().kind == KindDevice
	if changes && !isDevice {
		if err := p.writable(); err != nil {
			return p, err
		}
	}
	switch {
	case !found && flags.has(Create):
		return p, p.creatable()
	case !found:
		return p, p.present()
	case exclusive:
		return p, errExists.at(name)
	case p.node().kind == KindSymlink:
		return p, errLoop.at(name)
	case p.node().kind == KindDir && (changes || flags.has(Create)):
		return p, errIsDir.at(name)
	case p.node().kind != KindDir && flags.has(Directory):
		return p, errNotDir.at(name)
	}
	return p, nil
}

// Open opens a file. One that it creates gets perm.
func (fs *FS) Open(name string, flags Flags, perm uint32) (*File, error) {
	p, err := fs.locate(name, flags)
	if err != nil {
		return nil, err
	}
	return fs.open(p, flags, perm)
}

func (fs *FS) open(p place, flags Flags, perm uint32) (*File, error) {
	n := p.node()
	if n == nil {
		if err := fs.roomForEntries(p.path, 1); err != nil {
			return nil, err
		}
		n = fs.attach(p.dir(), p.name(), KindFile, perm&0o7777)
	} else if flags.has(Truncate) && n.kind == KindFile {
		fs.resize(n, 0)
	}
	n.opens++
	return &File{fs: fs, node: n, path: p.path, flags: flags}, nil
}

// ReadFile returns a file's content, which the caller must not change, nor keep past the next write.
func (fs *FS) ReadFile(name string) ([]byte, error) {
	p, err := fs.locate(name, 0)
	if err != nil {
		return nil, err
	}
	if p.node().kind == KindDir {
		return nil, errIsDir.at(name)
	}
	return p.node().data, nil
}

// WriteFile creates or replaces a file.
func (fs *FS) WriteFile(name string, data []byte) error {
	return fs.Put(name, data, WriteOnly|Create|Truncate, defaultFilePerm)
}

// Put opens a file, writes to it and closes it. If that fails, nothing has changed.
func (fs *FS) Put(name string, data []byte, flags Flags, perm uint32) error {
	p, err := fs.locate(name, flags)
	if err != nil {
		return err
	}
	if !flags.writes() {
		return errNotWritable.at(name)
	}
	var before int64
	if n := p.node(); n != nil {
		if n.kind == KindDevice {
			return nil
		}
		before = int64(len(n.data))
	}
	after := int64(len(data))
	if flags.has(Append) && !flags.has(Truncate) {
		after += before
	}
	if err := fs.roomToGrow(name, before, after); err != nil {
		return err
	}
	file, err := fs.open(p, flags, perm)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Write(data, Current)
}

func (fs *FS) roomToGrow(name string, before, after int64) error {
	if after <= before {
		return nil
	}
	limit := fs.quota.FileBytes
	if fs.quota.TotalBytes > 0 {
		limit = min(limit, fs.quota.TotalBytes)
	}
	if after > limit {
		return noSpace("per-file quota", limit, "bytes").at(name)
	}
	return fs.roomForBytes(name, after-before)
}

// resize readies a file for a write. One that shrinks lets go of its memory, so that the quota bounds that too.
func (fs *FS) resize(n *node, size int64) {
	before := int64(len(n.data))
	if n.shared || size < before {
		n.data = append([]byte(nil), n.data[:min(size, before)]...)
		n.shared = false
	}
	if size > before {
		n.data = slices.Grow(n.data, int(size-before))[:size]
		clear(n.data[before:])
	}
	fs.bytes += size - before
	n.writes++
	n.touch()
}

// Read returns up to length bytes from a position, on the terms of ReadFile.
func (f *File) Read(length, position int64) ([]byte, error) {
	switch {
	case f.flags.has(WriteOnly):
		return nil, errNotReadable.at(f.path)
	case f.node.kind == KindDir:
		return nil, errIsDir.at(f.path)
	case length < 0:
		return nil, errNegative.at(f.path)
	}
	start := position
	if position < 0 {
		start = f.offset
	}
	data := f.node.data[min(start, int64(len(f.node.data))):]
	data = data[:min(length, int64(len(data)))]
	if position < 0 {
		f.offset += int64(len(data))
	}
	return data, nil
}

// Write writes all of data at a position, or none of it.
func (f *File) Write(data []byte, position int64) error {
	if !f.flags.writes() {
		return errNotWritable.at(f.path)
	}
	if f.node.kind == KindDevice || len(data) == 0 {
		return nil
	}
	size := int64(len(f.node.data))
	start := min(position, 1<<62)
	if f.flags.has(Append) {
		start = size
	} else if position < 0 {
		start = f.offset
	}
	end := start + int64(len(data))
	if err := f.fs.roomToGrow(f.path, size, end); err != nil {
		return err
	}
	f.fs.resize(f.node, max(size, end))
	copy(f.node.data[start:], data)
	if position < 0 {
		f.offset = end
	}
	return nil
}

// Truncate cuts the file short, or fills it out with zeros.
func (f *File) Truncate(size int64) error {
	switch {
	case !f.flags.writes():
		return errNotWritable.at(f.path)
	case size < 0:
		return errNegative.at(f.path)
	case f.node.kind == KindDevice:
		return nil
	}
	if err := f.fs.roomToGrow(f.path, int64(len(f.node.data)), size); err != nil {
		return err
	}
	f.fs.resize(f.node, size)
	return nil
}

// Stat describes the file.
func (f *File) Stat() Info { return f.node.info() }

// Chmod sets the file's permission bits.
func (f *File) Chmod(perm uint32) error {
	err := f.changeable()
	if err == nil {
		f.node.chmod(perm)
	}
	return err
}

// Chown sets the file's user and group.
func (f *File) Chown(uid, gid uint32) error {
	err := f.changeable()
	if err == nil {
		f.node.chown(uid, gid)
	}
	return err
}

// Chtimes sets the file's times.
func (f *File) Chtimes(accessed, modified time.Time) error {
	err := f.changeable()
	if err == nil {
		f.node.chtimes(accessed, modified)
	}
	return err
}

func (f *File) changeable() error {
	return place{path: f.path, steps: []step{{node: f.node}}}.writable()
}

// Close closes the file. Call it once.
func (f *File) Close() {
	f.node.opens--
	if f.node.unlinked {
		f.fs.release(f.node)
	}
}
