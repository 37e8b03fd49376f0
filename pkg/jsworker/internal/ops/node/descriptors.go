package node

import (
	"fmt"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/vfs"
)

const (
	maxOpenFiles    = 1024
	firstDescriptor = 3
)

type descriptor struct {
	file   *vfs.File
	disown func()
}

// descriptors belong to the task that opened them. No number is used
// twice, so one that a request left behind never leads to another's file.
type descriptors struct {
	open   map[int]descriptor
	issued int
}

func (d *descriptors) add(file *vfs.File, owner op.Task) int {
	if d.open == nil {
		d.open = map[int]descriptor{}
	}
	number := firstDescriptor + d.issued
	d.issued++
	d.open[number] = descriptor{file, owner.Own(func() { d.close(number) })}
	return number
}

func (d *descriptors) close(number int) {
	d.open[number].disown()
	d.open[number].file.Close()
	delete(d.open, number)
}

// registerOnFile adds an op whose first argument is a descriptor.
func registerOnFile(name string, f func(*vfs.File, *op.Call) (any, error)) {
	registerFS(name, func(fs *files, c *op.Call) (any, error) {
		held, ok := fs.open[c.Int(0)]
		if !ok {
			return nil, &vfs.Error{
				Code:   "EBADF",
				Errno:  9,
				Detail: "bad file descriptor; a file is closed when the request that opened it ends",
			}
		}
		return f(held.file, c)
	})
}

func init() {
	registerFS("open", func(fs *files, c *op.Call) (any, error) {
		if len(fs.open) >= maxOpenFiles {
			return nil, &vfs.Error{
				Code:   "EMFILE",
				Errno:  24,
				Path:   c.String(0),
				Detail: fmt.Sprintf("too many open files (the limit is %d)", maxOpenFiles),
			}
		}
		file, err := fs.Open(c.String(0), vfs.Flags(c.Int(1)), uint32(c.Int(2)))
		if err != nil {
			return nil, err
		}
		return fs.add(file, c.Task), nil
	})
	registerOnFile("close", func(_ *vfs.File, c *op.Call) (any, error) {
		isolateFiles.Get(c).close(c.Int(0))
		return nil, nil
	})
	registerOnFile(
		"read",
		func(file *vfs.File, c *op.Call) (any, error) { return file.Read(int64(c.Int(1)), int64(c.Int(2))) },
	)
	registerOnFile(
		"write",
		func(file *vfs.File, c *op.Call) (any, error) { return nil, file.Write(c.Bytes(1), int64(c.Int(2))) },
	)
	registerOnFile(
		"ftruncate",
		func(file *vfs.File, c *op.Call) (any, error) { return nil, file.Truncate(int64(c.Int(1))) },
	)
	registerOnFile("fstat", func(file *vfs.File, _ *op.Call) (any, error) { return statFields(file.Stat()), nil })
	registerOnFile("fchmod", func(file *vfs.File, c *op.Call) (any, error) { return nil, file.Chmod(uint32(c.Int(1))) })
	registerOnFile("fchown", func(file *vfs.File, c *op.Call) (any, error) {
		return nil, file.Chown(uint32(c.Int(1)), uint32(c.Int(2)))
	})
	registerOnFile(
		"futimes",
		func(file *vfs.File, c *op.Call) (any, error) { return nil, file.Chtimes(timeArg(c, 1), timeArg(c, 2)) },
	)
}
