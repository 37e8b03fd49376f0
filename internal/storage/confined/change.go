package confined

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/nativesandbox/nativesandbox/internal/storage/rights"
	"golang.org/x/sys/unix"
)

// change calls do with a handle of the plain file or folder that name leads to.
func (r Root) change(op, name string, do func(handle *os.File) error) error {
	return r.act(func() error { return r.changeHere(op, name, do) })
}

// changeHere is change for a caller that already acts.
func (r Root) changeHere(op, name string, do func(handle *os.File) error) error {
	handle, err := r.Locate(name)
	if err != nil {
		return err
	}
	defer handle.Close()
	if _, err := inspect(handle); err != nil {
		return err
	}
	if err := do(handle); err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

// Chown gives a file to ids of the sandbox.
func (r Root) Chown(name string, owner Owner) error { return r.ChownEach([]string{name}, owner) }

// ChownEach is Chown for several files. They share one deputy, which costs a fork of this process.
func (r Root) ChownEach(names []string, owner Owner) error {
	give := func(handle *os.File) error { return rights.Chown(int(handle.Fd()), "", owner.UID, owner.GID) }
	return r.act(func() error {
		for _, name := range names {
			if err := r.changeHere("chown", name, give); err != nil {
				return err
			}
		}
		return nil
	})
}

// Chmod sets a file's permission bits, and no others.
func (r Root) Chmod(name string, mode fs.FileMode) error {
	return r.change("chmod", name, func(handle *os.File) error {
		return call(unix.SYS_FCHMODAT, unix.AT_FDCWD, FDPath(handle), int(mode.Perm()))
	})
}

// Rename moves a file, a link or a tree, and makes the folders above its new name.
// Where the kernel cannot, as between mounts, it copies and then removes, as mv does.
func (r Root) Rename(ctx context.Context, from, to string) error {
	err := r.renameInPlace(from, to)
	if errors.Is(err, unix.EXDEV) {
		return r.moveByCopy(ctx, from, to)
	}
	return err
}

func (r Root) renameInPlace(from, to string) error {
	fromAbove, fromBase := split(from)
	toAbove, toBase := split(to)
	for _, base := range []string{fromBase, toBase} {
		if base == "" || base == "." || base == ".." {
			return &os.LinkError{Op: "rename", Old: from, New: to, Err: fs.ErrInvalid}
		}
	}
	return r.act(func() error {
		source, err := r.locateFolder(fromAbove)
		if err != nil {
			return err
		}
		defer source.Close()
		if err := refuseMountPoint(int(source.Fd()), fromBase); err != nil {
			return &fs.PathError{Op: "rename", Path: from, Err: err}
		}
		target, err := ensure(r, toAbove, true)
		if err != nil {
			return err
		}
		defer target.Close()
		err = refuseMountPoint(int(target.Fd()), toBase)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			err = renameAt(int(source.Fd()), fromBase, int(target.Fd()), toBase)
		}
		if err != nil {
			return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
		}
		return nil
	})
}

// moveByCopy removes the source only once all of it has its new name.
func (r Root) moveByCopy(ctx context.Context, from, to string) error {
	above, _ := split(to)
	draft := above + ".move-" + rand.Text()
	err := r.copyWhole(ctx, from, draft)
	if err == nil {
		err = r.renameInPlace(draft, to)
	}
	if err != nil {
		_ = r.Remove(context.WithoutCancel(ctx), draft, true) // there may be none
		return err
	}
	return r.Remove(ctx, from, true)
}

// copyWhole copies a link as a link, and fails if it has to leave anything out.
func (r Root) copyWhole(ctx context.Context, from, to string) error {
	source, err := r.Stat(from)
	if err != nil {
		return err
	}
	if source.Link != "" {
		above, base := split(to)
		return r.change("link", above, func(folder *os.File) error {
			return call(unix.SYS_SYMLINKAT, source.Link, int(folder.Fd()), base)
		})
	}
	skipped, err := Copy{From: r, Source: from, To: r, Target: to, KeepOwners: true}.Run(ctx)
	if err == nil && len(skipped) > 0 {
		return fmt.Errorf("cannot move %s to another mount: %w", skipped[0].Path, ErrSpecial)
	}
	return err
}
