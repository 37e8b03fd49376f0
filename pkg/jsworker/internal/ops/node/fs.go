// Package node holds the ops behind the prelude's node: modules.
package node

import (
	"errors"
	"time"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/vfs"
)

// files is an isolate's file system and what it has open.
type files struct {
	*vfs.FS
	descriptors
}

var isolateFiles = op.Local[*files]{New: func(p *op.Program) *files {
	return &files{FS: vfs.New(p.Files, vfs.Quota{TotalBytes: p.Limits.VFSTotalBytes, FileBytes: p.Limits.VFSFileBytes})}
}}

// registerFS adds an op whose failures carry what the prelude needs to name the call that failed.
func registerFS(name string, f func(*files, *op.Call) (any, error)) {
	op.Register("fs."+name, func(c *op.Call) (any, error) {
		result, err := f(isolateFiles.Get(c), c)
		if failure, ok := errors.AsType[*vfs.Error](err); ok {
			properties := map[string]any{"code": failure.Code, "errno": failure.Errno, "path": failure.Path}
			return nil, &op.Error{Message: failure.Detail, Properties: properties}
		}
		return result, err
	})
}

func init() {
	registerFS("readFile", func(fs *files, c *op.Call) (any, error) {
		data, err := fs.ReadFile(c.String(0))
		if c.Bool(1) {
			return op.Text(data), err
		}
		return data, err
	})
	registerFS("put", func(fs *files, c *op.Call) (any, error) {
		return nil, fs.Put(c.String(0), c.Bytes(1), vfs.Flags(c.Int(2)), uint32(c.Int(3)))
	})
	registerFS("stat", func(fs *files, c *op.Call) (any, error) {
		stat := fs.Lstat
		if c.Bool(1) {
			stat = fs.Stat
		}
		info, err := stat(c.String(0))
		code := vfs.Code(err)
		if c.Bool(2) && (code == "ENOENT" || code == "ENOTDIR") {
			return nil, nil
		}
		return statFields(info), err
	})
	registerFS("readdir", func(fs *files, c *op.Call) (any, error) {
		entries, err := fs.ReadDir(c.String(0))
		pairs := make([][2]any, len(entries))
		for i, entry := range entries {
			pairs[i] = [2]any{entry.Name, entry.Kind}
		}
		return pairs, err
	})
	registerFS("access", func(fs *files, c *op.Call) (any, error) { return nil, fs.Access(c.String(0), c.Bool(1)) })
	registerFS("realpath", func(fs *files, c *op.Call) (any, error) { return fs.Realpath(c.String(0)) })
	registerFS("readlink", func(fs *files, c *op.Call) (any, error) { return fs.Readlink(c.String(0)) })
	registerFS("mkdir", func(fs *files, c *op.Call) (any, error) { return nil, fs.Mkdir(c.String(0)) })
	registerFS("mkdirAll", func(fs *files, c *op.Call) (any, error) { return fs.MkdirAllFirst(c.String(0)) })
	registerFS("unlink", func(fs *files, c *op.Call) (any, error) { return nil, fs.Unlink(c.String(0)) })
	registerFS("rmdir", func(fs *files, c *op.Call) (any, error) { return nil, fs.Rmdir(c.String(0)) })
	registerFS("removeAll", func(fs *files, c *op.Call) (any, error) { return nil, fs.RemoveAll(c.String(0)) })
	registerFS("rename", func(fs *files, c *op.Call) (any, error) { return nil, fs.Rename(c.String(0), c.String(1)) })
	registerFS("symlink", func(fs *files, c *op.Call) (any, error) { return nil, fs.Symlink(c.String(0), c.String(1)) })
	registerFS(
		"chmod",
		func(fs *files, c *op.Call) (any, error) { return nil, fs.Chmod(c.String(0), uint32(c.Int(1))) },
	)
	registerFS("link", func(fs *files, c *op.Call) (any, error) { return nil, fs.Link(c.String(0), c.String(1)) })
	registerFS("chown", func(fs *files, c *op.Call) (any, error) {
		return nil, fs.Chown(c.String(0), c.Bool(1), uint32(c.Int(2)), uint32(c.Int(3)))
	})
	registerFS("space", func(fs *files, _ *op.Call) (any, error) {
		bytes, entries := fs.Usage()
		return [4]int64{fs.Quota().TotalBytes, bytes, vfs.MaxEntries, int64(entries)}, nil
	})
	registerFS("utimes", func(fs *files, c *op.Call) (any, error) {
		return nil, fs.Chtimes(c.String(0), c.Bool(1), timeArg(c, 2), timeArg(c, 3))
	})
}

func timeArg(c *op.Call, i int) time.Time { return time.UnixMilli(int64(c.Int(i))) }

// statFields is StatFields in the prelude.
func statFields(info vfs.Info) [10]int64 {
	return [10]int64{
		int64(uint32(info.Kind) | info.Perm), int64(info.Inode), info.Size,
		info.Accessed.UnixMilli(), info.Modified.UnixMilli(), info.Changed.UnixMilli(), info.Born.UnixMilli(),
		int64(info.Links), int64(info.UID), int64(info.GID),
	}
}
