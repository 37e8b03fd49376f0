// Package workflow holds the ops of the workflow profile: file trees that steps
// fork and merge. The other side is the prelude's workflow/files.ts.
package workflow

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"path"
	"strings"

	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/op"
	"github.com/nativesandbox/nativesandbox/pkg/jsworker/internal/vfs"
)

var treeTables = op.Local[*treeTable]{New: func(p *op.Program) *treeTable {
	return newTreeTable(vfs.Quota{TotalBytes: p.Limits.VFSTotalBytes, FileBytes: p.Limits.VFSFileBytes})
}}

// register adds an op whose first argument is the number of a tree.
func register(name string, f func(*op.Call, *tree) (any, error)) {
	op.Register("flow."+name, func(c *op.Call) (any, error) {
		t := treeTables.Get(c).trees[c.Int(0)]
		if t == nil {
			return nil, errors.New("the step has ended")
		}
		result, err := f(c, t)
		if code := vfs.Code(err); code != "" {
			return nil, &op.Error{Message: err.Error(), Properties: map[string]any{"code": code}}
		}
		return result, err
	})
}

func init() {
	register("fork", func(c *op.Call, t *tree) (any, error) { return treeTables.Get(c).fork(t), nil })
	register("drop", func(c *op.Call, _ *tree) (any, error) {
		treeTables.Get(c).drop(c.Int(0))
		return nil, nil
	})
	register("changes", func(_ *op.Call, t *tree) (any, error) {
		if changes := t.changes(); len(changes) > 0 {
			return changes, nil
		}
		return nil, nil
	})
	register("apply", applyChanges)
	register("read", readFile)
	register("write", writeFile)
	register("remove", func(c *op.Call, t *tree) (any, error) { return nil, t.writable().Unlink(c.String(1)) })
	register("list", listFiles)
	op.Register("flow.reset", func(c *op.Call) (any, error) {
		*treeTables.Get(c) = *treeTables.New(c.Realm.Program)
		return nil, nil
	})
	op.Register("flow.clean", func(c *op.Call) (any, error) { return vfs.Clean(c.String(0)), nil })
	op.Register("flow.nestedKey", func(c *op.Call) (any, error) {
		digest := sha256.Sum256([]byte(c.String(0) + " " + c.String(1)))
		return hex.EncodeToString(digest[:16]), nil
	})
	op.Register(
		"flow.toBase64",
		func(c *op.Call) (any, error) { return base64.StdEncoding.EncodeToString(c.Bytes(0)), nil },
	)
	op.Register(
		"flow.fromBase64",
		func(c *op.Call) (any, error) { return base64.StdEncoding.AppendDecode([]byte{}, c.Bytes(0)) },
	)
}

func applyChanges(c *op.Call, t *tree) (any, error) {
	var changes []vfs.Change
	if err := c.JSON(1, &changes); err != nil {
		return nil, err
	}
	if replaying := c.Bool(2); replaying { // a failure ends the run, so nothing need be undone
		return nil, t.writable().Redo(changes)
	}
	return nil, t.writable().Apply(changes)
}

func readFile(c *op.Call, t *tree) (any, error) {
	data, err := t.current.fs.ReadFile(c.String(1))
	if asBase64 := c.Bool(2); asBase64 {
		return base64.StdEncoding.EncodeToString(data), err
	}
	return op.Text(data), err
}

func writeFile(c *op.Call, t *tree) (any, error) {
	fs := t.writable()
	name := c.String(1)
	err := fs.WriteFile(name, c.Bytes(2))
	if vfs.Code(err) != "ENOENT" {
		return nil, err
	}
	if err := fs.MkdirAll(path.Dir(vfs.Clean(name))); err != nil {
		return nil, err
	}
	return nil, fs.WriteFile(vfs.Clean(name), c.Bytes(2))
}

// listFiles names files from the root, so that each name can be read as it is.
func listFiles(c *op.Call, t *tree) (any, error) {
	dir := vfs.Clean(c.String(1))
	names, err := t.current.fs.Files(dir)
	if vfs.Code(err) == "ENOENT" {
		return []string{}, nil
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(path.Join(dir, name), "/")
	}
	return names, err
}
