package rootfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// tree writes files for a sandbox's root into a folder that no sandbox has
// touched. It keeps its first error and does nothing after it.
type tree struct {
	root  string
	owner Owner
	err   error
}

func (t *tree) add(name string, mode fs.FileMode, create func(path string) error) {
	if t.err != nil {
		return
	}
	path := filepath.Join(t.root, name)
	t.err = create(path)
	if errors.Is(t.err, fs.ErrNotExist) && path != t.root {
		t.err = nil
		if t.dir(filepath.Dir(name), 0o755); t.err == nil {
			t.err = create(path)
		}
	}
	if t.err == nil {
		t.err = os.Lchown(path, t.owner.UID, t.owner.GID)
	}
	if t.err == nil && mode != fs.ModeSymlink {
		t.err = os.Chmod(path, mode) // whatever the umask
	}
}

func (t *tree) dir(name string, mode fs.FileMode) {
	t.add(name, mode, func(path string) error {
		if err := os.Mkdir(path, mode); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
}

func (t *tree) file(name string, content []byte) { t.fileWithMode(name, content, 0o644) }

func (t *tree) fileWithMode(name string, content []byte, mode fs.FileMode) {
	t.add(name, mode, func(path string) error { return os.WriteFile(path, content, 0o600) })
}

func (t *tree) symlink(name, target string) {
	t.add(name, fs.ModeSymlink, func(path string) error { return os.Symlink(target, path) })
}

func ownerOf(info fs.FileInfo) Owner {
	stat := info.Sys().(*syscall.Stat_t)
	return Owner{int(stat.Uid), int(stat.Gid)}
}
